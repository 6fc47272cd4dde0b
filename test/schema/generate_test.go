package schema_test

import (
	"cmp"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/programs"
)

// node is the part of JSON Schema that a result needs.
type node struct {
	Schema      string           `json:"$schema,omitempty"`
	Title       string           `json:"title,omitempty"`
	Description string           `json:"description,omitempty"`
	Ref         string           `json:"$ref,omitempty"`
	Type        []string         `json:"type,omitempty"`
	Enum        json.RawMessage  `json:"enum,omitempty"`
	Minimum     *int             `json:"minimum,omitempty"`
	Items       *node            `json:"items,omitempty"`
	Required    []string         `json:"required,omitempty"`
	Properties  map[string]*node `json:"properties,omitempty"`
	Patterns    map[string]*node `json:"patternProperties,omitempty"`
	Additional  *bool            `json:"additionalProperties,omitempty"`
	AnyOf       []*node          `json:"anyOf,omitempty"`
	AllOf       []*node          `json:"allOf,omitempty"`
	If          *node            `json:"if,omitempty"`
	Then        *node            `json:"then,omitempty"`
	Defs        map[string]*node `json:"$defs,omitempty"`
}

const statuses = `["ok","failed","stalled","interrupted"]`

// What the Go types cannot say: closed sets of values, and lists that are never null.
var (
	enums = map[string]string{
		"Result.Version": `[1]`, "Result.Status": statuses, "Run.Status": statuses,
		"Result.Backend": `["hip","cuda","cpu",null]`, "Device.Backend": `["hip","cuda","cpu"]`,
		"Run.Workload": `["dispatch","copy","collective"]`,
	}
	neverNull = []string{"Result.Devices", "Result.Warnings", "Result.Summaries", "Result.Runs", "Run.Devices", "Run.Workers"}
)

type generator struct {
	defs map[string]*node
	// comments are by type, and by type and field.
	comments map[string]string
}

// generate derives the schema from package results.
func generate(comments map[string]string) *node {
	g := generator{map[string]*node{}, comments}
	root := g.of(reflect.TypeFor[results.Result]())
	root.Schema, root.Title, root.Defs = "https://json-schema.org/draft/2020-12/schema", "gpuspin result, version 1", g.defs
	for _, traits := range metric.Workloads {
		config, workload := traits.Defaults, `["`+string(traits.Workload)+`"]`
		g.defs["Run"].AllOf = append(g.defs["Run"].AllOf, &node{
			If:   &node{Properties: map[string]*node{"workload": {Enum: json.RawMessage(workload)}}},
			Then: &node{Properties: map[string]*node{"config": g.of(reflect.TypeOf(config))}},
		})
		// An absent setting has its default.
		g.defs[reflect.TypeOf(config).Name()].Required = nil
	}
	return root
}

func (g generator) of(t reflect.Type) *node {
	switch t.Kind() {
	case reflect.Pointer:
		inner := g.of(t.Elem())
		if inner.Ref != "" {
			return &node{AnyOf: []*node{inner, {Type: []string{"null"}}}}
		}
		inner.Type = append(inner.Type, "null")
		return inner
	case reflect.Slice:
		return &node{Type: []string{"array", "null"}, Items: g.of(t.Elem())}
	case reflect.Map:
		return &node{Type: []string{"object"}, Patterns: map[string]*node{"": g.of(t.Elem())}}
	case reflect.Struct:
		if g.defs[t.Name()] == nil {
			g.defs[t.Name()] = &node{Type: []string{"object"}, Description: g.comments[t.Name()], Properties: map[string]*node{}}
			g.addFields(g.defs[t.Name()], t, true)
		}
		return &node{Ref: "#/$defs/" + t.Name()}
	case reflect.Interface:
		return &node{Type: []string{"object"}}
	case reflect.Uint32, reflect.Uint64:
		return &node{Type: []string{"integer"}, Minimum: new(0)}
	}
	names := map[reflect.Kind]string{reflect.String: "string", reflect.Bool: "boolean", reflect.Float64: "number", reflect.Int: "integer", reflect.Int64: "integer"}
	return &node{Type: []string{names[t.Kind()]}}
}

func (g generator) addFields(object *node, t reflect.Type, required bool) {
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		key := t.Name() + "." + field.Name
		switch {
		case !field.IsExported() || name == "-":
		case field.Anonymous && field.Type.Kind() == reflect.Pointer:
			g.addFields(object, field.Type.Elem(), false)
		case field.Anonymous:
			g.addFields(object, field.Type, required)
		default:
			property := g.of(field.Type)
			property.Description, property.Enum = g.comments[key], json.RawMessage(enums[key])
			if slices.Contains(neverNull, key) {
				property.Type = property.Type[:1]
			}
			object.Properties[name] = property
			if required && options == "" {
				object.Required = append(object.Required, name)
			}
		}
	}
}

// sourceComments reads the doc comments of package results, and respells the
// Go names in them as JSON has them.
func sourceComments(t *testing.T) map[string]string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(programs.Root, "results", "*.go"))
	comments := map[string]string{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for _, declaration := range file.Decls {
			if general, ok := declaration.(*ast.GenDecl); ok && general.Tok == token.TYPE {
				noteComments(comments, general)
			}
		}
	}
	return comments
}

func noteComments(comments map[string]string, declaration *ast.GenDecl) {
	spec := declaration.Specs[0].(*ast.TypeSpec)
	object, ok := spec.Type.(*ast.StructType)
	if !ok {
		return
	}
	names := map[string]string{"nil": "null", "Nil": "Null"}
	for _, field := range object.Fields.List {
		if field.Tag != nil && len(field.Names) == 1 {
			names[field.Names[0].Name], _, _ = strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
		}
	}
	respell := func(doc *ast.CommentGroup) string {
		return word.ReplaceAllStringFunc(strings.Join(strings.Fields(doc.Text()), " "), func(w string) string { return cmp.Or(names[w], w) })
	}
	comments[spec.Name.Name] = respell(declaration.Doc)
	for _, field := range object.Fields.List {
		for _, name := range field.Names {
			comments[spec.Name.Name+"."+name.Name] = respell(field.Doc)
		}
	}
}

var word = regexp.MustCompile(`[\w.]*\w`)
