# Jaeger is built from its Go module, which takes minutes the first time and has
# no web page. Set JAEGER to the program of a Jaeger release to use that instead.
JAEGER ?= .cache/bin/jaeger
PROMETHEUS ?= .cache/bin/prometheus

.PHONY: jaeger prometheus test-jaeger bench-export

jaeger: $(JAEGER)
	@echo "Jaeger takes OTLP on 127.0.0.1:$(or $(JAEGER_OTLP_HTTP_PORT),4318) (HTTP) and :$(or $(JAEGER_OTLP_GRPC_PORT),4317) (gRPC)," \
		"and queries on http://127.0.0.1:$(or $(JAEGER_QUERY_HTTP_PORT),16686). Ctrl-C stops it."
	$(abspath $(JAEGER)) --config tools/jaeger/jaeger.yaml

prometheus: $(PROMETHEUS)
	tools/prometheus/serve.sh $(abspath $(PROMETHEUS)) build/prometheus

test-jaeger: $(JAEGER) $(PROMETHEUS)
	GPUSPIN_TEST_JAEGER=$(abspath $(JAEGER)) GPUSPIN_TEST_PROMETHEUS=$(abspath $(PROMETHEUS)) \
		go test -tags integration -count=1 $(TESTFLAGS) ./test/jaeger

bench-export:
	go test -run '^$$' -bench Export -benchtime 1x ./tracing

.cache/bin/jaeger: tools/jaeger/go.mod
	go -C tools/jaeger build -o $(CURDIR)/$@ github.com/jaegertracing/jaeger/cmd/jaeger

.cache/bin/prometheus:
	tools/prometheus/install.sh $@
