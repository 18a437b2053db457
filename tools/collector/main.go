// Collector is an OpenTelemetry Collector with just the components that
// chtrace's tests need: the OTLP receiver, tail sampling and the file exporter.
// It is a module of its own to keep their dependencies out of chtrace's.
package main

import (
	"context"
	"os"

	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/fileexporter"
	"github.com/open-telemetry/opentelemetry-collector-contrib/processor/tailsamplingprocessor"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/provider/envprovider"
	"go.opentelemetry.io/collector/confmap/provider/fileprovider"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/service/telemetry"
	"go.uber.org/zap"
)

func main() {
	cmd := otelcol.NewCommand(otelcol.CollectorSettings{
		BuildInfo: component.BuildInfo{Command: "collector", Description: "OpenTelemetry Collector for chtrace's tests", Version: "test"},
		Factories: factories,
		ConfigProviderSettings: otelcol.ConfigProviderSettings{ResolverSettings: confmap.ResolverSettings{
			ProviderFactories: []confmap.ProviderFactory{fileprovider.NewFactory(), envprovider.NewFactory()},
			DefaultScheme:     "env",
		}},
	})
	if cmd.Execute() != nil {
		os.Exit(1)
	}
}

func factories() (otelcol.Factories, error) {
	otlp, tail, file := otlpreceiver.NewFactory(), tailsamplingprocessor.NewFactory(), fileexporter.NewFactory()
	return otelcol.Factories{
		Receivers:  map[component.Type]receiver.Factory{otlp.Type(): otlp},
		Processors: map[component.Type]processor.Factory{tail.Type(): tail},
		Exporters:  map[component.Type]exporter.Factory{file.Type(): file},
		Telemetry:  warningsOnly(),
	}, nil
}

// warningsOnly is the Collector's telemetry about itself: warnings on stderr, and no metrics or traces.
// The usual factory would add the Kubernetes and AWS clients to the build.
func warningsOnly() telemetry.Factory {
	noConfig := func() component.Config { return &struct{}{} }
	createLogger := func(context.Context, telemetry.LoggerSettings, component.Config) (*zap.Logger, component.ShutdownFunc, error) {
		logger, err := zap.NewProduction(zap.IncreaseLevel(zap.WarnLevel))
		return logger, nil, err
	}
	return telemetry.NewFactory(noConfig, telemetry.WithCreateLogger(createLogger))
}
