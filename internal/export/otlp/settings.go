package otlp

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/chtrace/chtrace/internal/core/env"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/export/retry"
)

const serviceName = "service.name"

// DefaultTimeout is OpenTelemetry's, for one attempt.
const DefaultTimeout = 10 * time.Second

// Settings are what flags say. A zero field is left to its OTEL_* variable.
type Settings struct {
	Env env.Env // where the variables are looked up

	Endpoint            string
	Headers, Resources  []string // as typed
	Compression         string
	CA, ClientCert, Key string
	Batching
}

// exporterVariable returns the variable for traces, or else the one for every signal.
func (s Settings) exporterVariable(suffix string) (name, value string) {
	for _, name = range []string{"OTEL_EXPORTER_OTLP_TRACES_" + suffix, "OTEL_EXPORTER_OTLP_" + suffix} {
		if value = strings.TrimSpace(s.Env.Get(name)); value != "" {
			break
		}
	}
	return name, value
}

func (s Settings) exporterValue(suffix string) string {
	_, value := s.exporterVariable(suffix)
	return value
}

// setNumber fills a setting that no flag gave from a variable, or else from its default.
func setNumber[N int | time.Duration](s Settings, setting *N, name string, unit, byDefault N) error {
	text := strings.TrimSpace(s.Env.Get(name))
	if *setting == 0 && text != "" {
		n, err := strconv.ParseUint(text, 10, 24)
		if err != nil || n == 0 {
			return fmt.Errorf("%s is %q, and must be a whole number from 1 to 16777215", name, text)
		}
		*setting = N(n) * unit
	}
	*setting = cmp.Or(*setting, byDefault)
	return nil
}

// pairs reads a variable of the form key=value,key=value. Its error quotes nothing, since values may be secret.
func (s Settings) pairs(name string) (all []string, err error) {
	for item := range strings.SplitSeq(s.Env.Get(name), ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		if item, err = url.PathUnescape(item); err != nil || !strings.Contains(item, "=") {
			return nil, fmt.Errorf("%s must be a list such as key=value,key=value, with any comma or %% in a value percent-encoded", name)
		}
		all = append(all, item)
	}
	return all, nil
}

// Batches returns the batch settings in force.
func (s Settings) Batches() (Batching, error) {
	b := s.Batching
	if b.Queue < 0 || b.Batch < 0 || b.Delay < 0 || b.Queue >= 1<<24 {
		return b, errors.New(option.QueueSize + ", " + option.BatchSize + " and " + option.BatchDelay + " must be above zero, and the queue at most 16777215")
	}
	err := errors.Join(setNumber(s, &b.Queue, "OTEL_BSP_MAX_QUEUE_SIZE", 1, 2048), setNumber(s, &b.Batch, "OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 1, min(512, b.Queue)),
		setNumber(s, &b.Delay, "OTEL_BSP_SCHEDULE_DELAY", time.Millisecond, 5*time.Second))
	if err == nil && b.Batch > b.Queue {
		err = fmt.Errorf("a batch of %d spans is larger than the queue of %d. Raise "+option.QueueSize+", or lower "+option.BatchSize, b.Batch, b.Queue)
	}
	return b, err
}

// Resource returns the attributes that the user gives to every resource.
func (s Settings) Resource() (map[string]string, error) {
	all, err := s.pairs("OTEL_RESOURCE_ATTRIBUTES")
	if err != nil {
		return nil, err
	}
	if name := s.Env.Get("OTEL_SERVICE_NAME"); name != "" {
		all = append(all, serviceName+"="+name)
	}
	attributes := map[string]string{}
	for _, pair := range append(all, s.Resources...) {
		key, value, found := strings.Cut(pair, "=")
		if key = strings.TrimSpace(key); !found || key == "" {
			return nil, errors.New("a resource attribute must be key=value. Check " + option.Resource + " and OTEL_RESOURCE_ATTRIBUTES")
		}
		attributes[key] = strings.TrimSpace(value)
	}
	return attributes, nil
}

// transport returns how to reach the receiver, and whether to compress. There is no default endpoint.
func (s Settings) transport(policy retry.Policy) (o retry.Options, compress bool, err error) {
	o.Policy = policy
	if o.URL, err = s.endpoint(); err != nil {
		return o, false, err
	}
	if o.Header, err = s.header(); err != nil {
		return o, false, err
	}
	if o.TLS, err = s.tls(); err != nil {
		return o, false, err
	}
	name, value := s.exporterVariable("TIMEOUT")
	if value == "" {
		name = "OTEL_BSP_EXPORT_TIMEOUT"
	}
	if err := setNumber(s, &o.Timeout, name, time.Millisecond, DefaultTimeout); err != nil {
		return o, false, err
	}
	name, value = s.exporterVariable("COMPRESSION")
	if value = strings.ToLower(cmp.Or(s.Compression, value, "none")); value != "gzip" && value != "none" {
		return o, false, fmt.Errorf("%s is %q, and must be gzip or none", name, value)
	}
	return o, value == "gzip", nil
}

func (s Settings) endpoint() (string, error) {
	address, isBase := s.Endpoint, false
	if address == "" {
		var name string
		if name, address = s.exporterVariable("ENDPOINT"); address == "" {
			return "", errors.New("name a receiver with " + option.Endpoint + " http://HOST:4318/v1/traces or OTEL_EXPORTER_OTLP_ENDPOINT, or a file with " + option.Output)
		}
		isBase = name == "OTEL_EXPORTER_OTLP_ENDPOINT"
		if name, protocol := s.exporterVariable("PROTOCOL"); strings.EqualFold(protocol, "grpc") {
			return "", fmt.Errorf("%s is grpc, and chtrace sends OTLP over HTTP. Pass "+option.Endpoint+" with the receiver's HTTP port, usually 4318", name)
		}
	}
	// What is no URL is refused by the client.
	if u, err := url.Parse(address); err == nil && u.Host != "" && (isBase || s.Endpoint != "" && u.Path == "") {
		address = u.JoinPath("v1/traces").String()
	}
	return address, nil
}

func (s Settings) header() (http.Header, error) {
	name, _ := s.exporterVariable("HEADERS")
	typed, err := s.pairs(name)
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	for _, line := range append(typed, s.Headers...) {
		if err := retry.SetHeader(header, line); err != nil {
			return nil, fmt.Errorf("%w. Check "+option.Header+" and %s", err, name)
		}
	}
	return header, nil
}

func (s Settings) tls() (*tls.Config, error) {
	config := &tls.Config{}
	ca := cmp.Or(s.CA, s.exporterValue("CERTIFICATE"))
	cert, key := cmp.Or(s.ClientCert, s.exporterValue("CLIENT_CERTIFICATE")), cmp.Or(s.Key, s.exporterValue("CLIENT_KEY"))
	// The errors below quote the paths.
	if strings.Contains(ca+cert+key, "-----BEGIN") {
		return nil, errors.New("a certificate or key was given as PEM text. Save it in a file, and give that file's path")
	}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return nil, fmt.Errorf("cannot read the receiver's certificate: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", ca)
		}
	}
	if (cert == "") != (key == "") {
		return nil, errors.New("a client certificate and its key go together: pass both " + option.EndpointCert + " and " + option.EndpointKey)
	}
	if cert != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("cannot load the client certificate %s with the key %s: %w", cert, key, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
