package emit

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpuspin/gpuspin/internal/stress/generate"
	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/results"
)

// Text returns a config's first program. form is "program", or the name of a dialect.
func Text(form, backendName string, config results.StressConfig) (string, error) {
	dialect := new(Dialect)
	if i := slices.IndexFunc(Dialects, func(d *Dialect) bool { return d.Name == form }); i >= 0 {
		dialect = Dialects[i]
	} else if form != "program" {
		return "", fmt.Errorf("--emit: %q is not program, %s or %s", form, Dialects[0].Name, Dialects[1].Name)
	}
	// What a seed gives depends on what the backend has.
	if !slices.Contains(backend.All, backend.Named(backendName)) {
		backendName = dialect.Name
	}
	lacking := dialect.Lacking | DialectOf(backendName).Lacking
	if backend.Named(backendName).IsCPU() {
		lacking |= program.NeedGPU
	}
	p, plan, err := first(config, backendName, lacking)
	switch {
	case err != nil:
		return "", err
	case form == "program":
		return p.String(), nil
	}
	return dialect.Source(p, plan, "")
}

func first(config results.StressConfig, backendName string, lacking program.Features) (program.Program, *model.Plan, error) {
	if config.Program != "" {
		file, err := model.Read(config.Program)
		if err != nil {
			return nil, nil, err
		}
		return file.Program, file.Plan, nil
	}
	options, err := generate.OptionsOf(config, backendName, lacking)
	if err != nil {
		return nil, nil, err
	}
	p, plan := generate.Program(config.Seed, options)
	if p == nil {
		return nil, nil, errors.New("no program can be made from these features")
	}
	return p, plan, nil
}
