package results

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"unsafe"
)

func TestFootprintIsOfWhatWouldBeDecoded(t *testing.T) {
	const workers = maxFootprintBytes / int(unsafe.Sizeof(Worker{}))
	list := func(key string, n int) []byte {
		return []byte(`{"runs": [{"` + key + `": [` + strings.Repeat("0,", n) + `0]}]}`)
	}
	if err := checkFootprint(list("workers", workers+1)); !errors.Is(err, errFootprint) {
		t.Errorf("too many workers: %v", err)
	}
	if err := errors.Join(checkFootprint(list("workers", workers-100)), checkFootprint(list("unknown", workers+1))); err != nil {
		t.Error(err)
	}
}

func TestFootprintKnowsEveryKindInAResult(t *testing.T) {
	var visit func(reflect.Type)
	visit = func(of reflect.Type) {
		switch of.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			visit(of.Elem())
		case reflect.Struct:
			for field := range of.Fields() {
				visit(field.Type)
			}
		case reflect.Array, reflect.Interface:
			if of != reflect.TypeFor[Config]() {
				t.Errorf("footprint.value does not count a %s", of)
			}
		}
	}
	visit(reflect.TypeFor[Result]())
}
