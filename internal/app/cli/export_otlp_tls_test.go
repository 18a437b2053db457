package cli

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

func TestExportOTLPOverMutualTLS(t *testing.T) {
	in := newOTLPInbox(t)
	address, ca, cert, key := testcluster.MutualTLSProxy(t, int(netip.MustParseAddrPort(strings.TrimPrefix(in.url, "http://")).Port()))
	args := []string{"export", "otlp", "-i", otlpTracesFile(t), "--endpoint", "https://" + address + "/v1/traces"}
	if got := runChtrace(t, args...); got.status != failed || !strings.Contains(got.stderr, "certificate") {
		t.Errorf("with an unknown authority: %+v", got)
	}
	t.Setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", ca)
	t.Setenv("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", cert)
	t.Setenv("OTEL_EXPORTER_OTLP_CLIENT_KEY", key)
	mustRun(t, args...)
	if len(in.spans) != 6 {
		t.Errorf("got %d spans", len(in.spans))
	}
}
