version: "2"
run:
  build-tags: [integration, rocm, rocprofv3]
  allow-parallel-runners: true
linters:
  enable: [errorlint, gocritic, misspell, nolintlint, revive, unconvert, usestdlibvars]
  settings:
    errcheck:
      exclude-functions:
        # Notices have nowhere else to go, and results pass through a writer that keeps its first error.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (*os.File).Close
    gocritic:
      # Both misfire on the code that cgo generates.
      disabled-checks: [dupSubExpr, underef]
    nolintlint:
      require-explanation: true
      require-specific: true
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/gpuspin/gpuspin]
