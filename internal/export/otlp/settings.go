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

// DefaultTimeout is OpenTelemetry's default limit on one attempt to send.
const DefaultTimeout = 10 * time.Second

// The defaults of OpenTelemetry's batch processor.
const (
	defaultQueue = 2048
	defaultBatch = 512
	defaultDelay = 5 * time.Second
)

// maxNumber is the largest number that a batch variable may hold, and the longest queue.
const maxNumber = 1<<24 - 1

// Settings are the user's choices. A field that is zero takes its value from
// OpenTelemetry's standard variable, or else has OpenTelemetry's default.
type Settings struct {
	Env env.Env // where the variables are looked up

	// Endpoint is the receiver's URL. It has no default.
	Endpoint string
	// Headers and Resources are pairs such as "key=value". They add to those of the variables, or override them.
	Headers, Resources []string
	// Compression is "gzip" or "none".
	Compression string
	// CA, ClientCert and Key are the paths of PEM files.
	CA, ClientCert, Key string
	Batching
}

// exporterVariable returns the name and value of OTEL_EXPORTER_OTLP_TRACES_suffix if that is
// set, and otherwise of OTEL_EXPORTER_OTLP_suffix, which applies to every signal.
func (s Settings) exporterVariable(suffix string) (name, value string) {
	name = "OTEL_EXPORTER_OTLP_TRACES_" + suffix
	if s.variable(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + suffix
	}
	return name, s.variable(name)
}

func (s Settings) exporterValue(suffix string) string {
	_, value := s.exporterVariable(suffix)
	return value
}

func (s Settings) variable(name string) string { return strings.TrimSpace(s.Env.Get(name)) }

// fillNumber fills in a setting that is zero: from a variable that counts in the unit, or else with the default.
func fillNumber[N int | time.Duration](s Settings, setting *N, variable string, unit, byDefault N) error {
	if *setting != 0 {
		return nil
	}
	text := s.variable(variable)
	if text == "" {
		*setting = byDefault
		return nil
	}
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil || n == 0 || n > maxNumber {
		return fmt.Errorf("%s is %q, and must be a whole number from 1 to %d", variable, text, maxNumber)
	}
	*setting = N(n) * unit
	return nil
}

// pairs splits and decodes a variable of the form key=value,key=value.
// Its error quotes nothing, since values may be secret.
func (s Settings) pairs(variable string) ([]string, error) {
	var all []string
	for item := range strings.SplitSeq(s.Env.Get(variable), ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		pair, err := url.PathUnescape(item)
		if err != nil || !strings.Contains(pair, "=") {
			return nil, fmt.Errorf("%s must be a list such as key=value,key=value, "+
				"with any comma or %% in a value percent-encoded", variable)
		}
		all = append(all, pair)
	}
	return all, nil
}

// Batches returns the batch settings, with variables and defaults filled in.
func (s Settings) Batches() (Batching, error) {
	b := s.Batching
	if b.Queue < 0 || b.Batch < 0 || b.Delay < 0 || b.Queue > maxNumber {
		return b, fmt.Errorf(option.QueueSize+", "+option.BatchSize+" and "+option.BatchDelay+
			" must be above zero, and the queue at most %d", maxNumber)
	}
	queueErr := fillNumber(s, &b.Queue, "OTEL_BSP_MAX_QUEUE_SIZE", 1, defaultQueue)
	batchErr := fillNumber(s, &b.Batch, "OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 1, min(defaultBatch, b.Queue))
	delayErr := fillNumber(s, &b.Delay, "OTEL_BSP_SCHEDULE_DELAY", time.Millisecond, defaultDelay)
	if err := errors.Join(queueErr, batchErr, delayErr); err != nil {
		return b, err
	}
	if b.Batch > b.Queue {
		return b, fmt.Errorf("a batch of %d spans is larger than the queue of %d. "+
			"Raise "+option.QueueSize+", or lower "+option.BatchSize, b.Batch, b.Queue)
	}
	return b, nil
}

// Resource returns the attributes that the user gives to every resource.
func (s Settings) Resource() (map[string]string, error) {
	// Of two pairs with one key, the later wins.
	pairs, err := s.pairs("OTEL_RESOURCE_ATTRIBUTES")
	if err != nil {
		return nil, err
	}
	if name := s.Env.Get("OTEL_SERVICE_NAME"); name != "" {
		pairs = append(pairs, serviceName+"="+name)
	}
	pairs = append(pairs, s.Resources...)

	attributes := map[string]string{}
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		key = strings.TrimSpace(key)
		if !found || key == "" {
			return nil, errors.New("a resource attribute must be key=value. " +
				"Check " + option.Resource + " and OTEL_RESOURCE_ATTRIBUTES")
		}
		attributes[key] = strings.TrimSpace(value)
	}
	return attributes, nil
}

// clientOptions says how to reach the receiver.
func (s Settings) clientOptions(policy retry.Policy) (retry.Options, error) {
	endpoint, err := s.endpoint()
	if err != nil {
		return retry.Options{}, err
	}
	header, err := s.header()
	if err != nil {
		return retry.Options{}, err
	}
	tlsConfig, err := s.tlsConfig()
	if err != nil {
		return retry.Options{}, err
	}
	if policy.Timeout == 0 {
		if policy.Timeout, err = s.timeout(); err != nil {
			return retry.Options{}, err
		}
	}
	return retry.Options{Policy: policy, URL: endpoint, Header: header, TLS: tlsConfig}, nil
}

// timeout returns the variables' limit on one attempt. Zero is no limit.
func (s Settings) timeout() (time.Duration, error) {
	variable, text := s.exporterVariable("TIMEOUT")
	if text == "" {
		variable = "OTEL_BSP_EXPORT_TIMEOUT"
		text = s.variable(variable)
	}
	if text == "" {
		return DefaultTimeout, nil
	}
	milliseconds, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%s is %q, and must be a whole number of milliseconds, or 0 for no limit", variable, text)
	}
	return time.Duration(milliseconds) * time.Millisecond, nil
}

// usesJSON reports whether spans are sent as JSON, and not as protobuf.
func (s Settings) usesJSON() (bool, error) {
	variable, protocol := s.exporterVariable("PROTOCOL")
	switch strings.ToLower(protocol) {
	case "http/json":
		return true, nil
	case "", "http/protobuf":
		return false, nil
	case "grpc": // which describes the variables' endpoint, and [Settings.endpoint] refuses that
		return false, nil
	}
	return false, fmt.Errorf("%s is %q, and must be http/protobuf or http/json", variable, protocol)
}

func (s Settings) usesGzip() (bool, error) {
	variable, value := s.exporterVariable("COMPRESSION")
	compression := strings.ToLower(cmp.Or(s.Compression, value, "none"))
	if compression != "gzip" && compression != "none" {
		return false, fmt.Errorf("%s is %q, and must be gzip or none", variable, compression)
	}
	return compression == "gzip", nil
}

// endpoint returns the URL to post to. The path v1/traces is added to an Endpoint without a
// path, and to the variable for every signal. What is no URL is left for [retry.New] to refuse.
func (s Settings) endpoint() (string, error) {
	if s.Endpoint != "" {
		if u, err := url.Parse(s.Endpoint); err == nil && u.Path == "" {
			return withTracesPath(s.Endpoint), nil
		}
		return s.Endpoint, nil
	}
	variable, endpoint := s.exporterVariable("ENDPOINT")
	if endpoint == "" {
		return "", errors.New("name a receiver with " + option.Endpoint + " http://HOST:4318/v1/traces " +
			"or OTEL_EXPORTER_OTLP_ENDPOINT, or a file with " + option.Output)
	}
	if name, protocol := s.exporterVariable("PROTOCOL"); strings.EqualFold(protocol, "grpc") {
		return "", fmt.Errorf("%s is grpc, and chtrace sends OTLP over HTTP. "+
			"Pass "+option.Endpoint+" with the receiver's HTTP port, usually 4318", name)
	}
	if variable == "OTEL_EXPORTER_OTLP_ENDPOINT" {
		return withTracesPath(endpoint), nil
	}
	return endpoint, nil
}

func withTracesPath(base string) string {
	u, err := url.Parse(base)
	if err != nil || u.Host == "" {
		return base
	}
	return u.JoinPath("v1/traces").String()
}

func (s Settings) header() (http.Header, error) {
	variable, _ := s.exporterVariable("HEADERS")
	pairs, err := s.pairs(variable)
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	for _, pair := range append(pairs, s.Headers...) {
		if err := retry.SetHeader(header, pair); err != nil {
			return nil, fmt.Errorf("%w. Check "+option.Header+" and %s", err, variable)
		}
	}
	return header, nil
}

func (s Settings) tlsConfig() (*tls.Config, error) {
	caPath := cmp.Or(s.CA, s.exporterValue("CERTIFICATE"))
	certPath := cmp.Or(s.ClientCert, s.exporterValue("CLIENT_CERTIFICATE"))
	keyPath := cmp.Or(s.Key, s.exporterValue("CLIENT_KEY"))
	// The errors below quote the paths, so none of them may be the key itself.
	if strings.Contains(caPath+certPath+keyPath, "-----BEGIN") {
		return nil, errors.New("a certificate or key was given as PEM text. Save it in a file, and give that file's path")
	}

	config := &tls.Config{}
	if caPath != "" {
		pem, err := os.ReadFile(caPath)
		if err != nil {
			return nil, fmt.Errorf("cannot read the receiver's certificate: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", caPath)
		}
	}
	if (certPath == "") != (keyPath == "") {
		return nil, errors.New("a client certificate and its key go together: " +
			"pass both " + option.EndpointCert + " and " + option.EndpointKey)
	}
	if certPath != "" {
		cert, err := tls.LoadX509KeyPair(certPath, keyPath)
		if err != nil {
			return nil, fmt.Errorf("cannot load the client certificate %s with the key %s: %w", certPath, keyPath, err)
		}
		config.Certificates = []tls.Certificate{cert}
	}
	return config, nil
}
