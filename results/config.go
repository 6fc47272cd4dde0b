package results

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	classic "github.com/go-json-experiment/json/v1"
)

// Config is the settings of a run: a [DispatchConfig], [CopyConfig] or
// [CollectiveConfig] value. Configs compare with ==.
type Config interface {
	workload() Workload
}

// Setting is one field of a Config, by its JSON name.
type Setting struct {
	Name, Value string
}

// Settings lists every field of a config, in a fixed order.
func Settings(config Config) []Setting {
	if config == nil {
		return nil
	}
	var settings []Setting
	for field, value := range reflect.ValueOf(config).Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		settings = append(settings, Setting{name, fmt.Sprint(value.Interface())})
	}
	return settings
}

// UnmarshalJSON picks the config's type by the workload, and gives absent
// settings their defaults.
func (r *Run) UnmarshalJSON(data []byte) error {
	type fields Run
	run := struct {
		*fields
		Config json.RawMessage `json:"config"`
	}{fields: (*fields)(r)}
	err := classic.Unmarshal(data, &run)
	if err != nil {
		return err
	}
	decode, known := configDecoders[r.Workload]
	if !known {
		return fmt.Errorf("unknown workload %q", r.Workload)
	}
	r.Config, err = decode(run.Config)
	return err
}

// A configDecoder reads a run's config, which may be absent.
type configDecoder func(json.RawMessage) (Config, error)

// overlay returns a decoder that starts from the defaults.
func overlay[C Config](defaults func() C) configDecoder {
	return func(data json.RawMessage) (Config, error) {
		config := defaults()
		if data == nil {
			return config, nil
		}
		err := json.Unmarshal(data, &config)
		return config, err
	}
}
