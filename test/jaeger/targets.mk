# Jaeger is built from its Go module, which takes minutes the first time and has
# no web page. Set JAEGER to the program of a Jaeger release to use that instead.
JAEGER ?= .cache/bin/jaeger
# So is Prometheus: Debian builds it without the OTLP receiver, and conda-forge's
# is from before there was one. PROMETHEUS may name a release of version 3.
PROMETHEUS ?= .cache/bin/prometheus

.PHONY: jaeger prometheus test-jaeger bench-export

jaeger: $(JAEGER)
	@echo "Jaeger takes OTLP on 127.0.0.1:$(or $(JAEGER_OTLP_HTTP_PORT),4318) (HTTP) and :$(or $(JAEGER_OTLP_GRPC_PORT),4317) (gRPC)," \
		"and queries on http://127.0.0.1:$(or $(JAEGER_QUERY_HTTP_PORT),16686). Ctrl-C stops it."
	$(abspath $(JAEGER)) --config tools/jaeger/jaeger.yaml

prometheus: $(PROMETHEUS)
	$(abspath $(PROMETHEUS)) --config.file=/dev/null --storage.tsdb.path=build/prometheus \
		--web.listen-address=127.0.0.1:9090 --web.enable-otlp-receiver --enable-feature=exemplar-storage

test-jaeger: $(JAEGER) $(PROMETHEUS)
	GPUSPIN_TEST_JAEGER=$(abspath $(JAEGER)) GPUSPIN_TEST_PROMETHEUS=$(abspath $(PROMETHEUS)) \
		go test -tags integration -count=1 $(TESTFLAGS) ./test/jaeger

bench-export:
	go test -run '^$$' -bench Export -benchtime 1x ./tracing

.cache/bin/jaeger: tools/jaeger/go.mod
	go -C tools/jaeger build -o $(CURDIR)/$@ github.com/jaegertracing/jaeger/cmd/jaeger

# The tag leaves out service discovery, which is most of the build.
.cache/bin/prometheus: tools/prometheus/go.mod
	go -C tools/prometheus build -tags remove_all_sd -o $(CURDIR)/$@ github.com/prometheus/prometheus/cmd/prometheus
