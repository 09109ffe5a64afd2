package config

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"portico/internal/problem"
	"portico/internal/resources"
	"portico/internal/text"
)

const maxFileSize = resources.MB

// origins says where each key, such as "clusters.wice.bin", was last set.
type origins map[string]string

func (o origins) fault(key, format string, args ...any) *problem.Error {
	return problem.New(problem.Refused, "bad_settings", "%s: %s", o[key], fmt.Sprintf(format, args...))
}

// readFile returns the file's top mapping, checked against Settings, with its
// aliases and merge keys resolved.
func readFile(path string, at origins) (*yaml.Node, error) {
	f, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	var data []byte
	if err == nil {
		defer f.Close()
		data, err = io.ReadAll(io.LimitReader(f, int64(maxFileSize)+1))
	}
	if err != nil {
		return nil, problem.File("read the settings in", path, err)
	}
	at[""] = path
	if resources.Size(len(data)) > maxFileSize {
		return nil, at.fault("", "the file is larger than %s.", maxFileSize).Then("Check that it is Portico's settings.")
	}
	var doc, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	if err = decoder.Decode(&doc); errors.Is(err, io.EOF) {
		return &yaml.Node{Kind: yaml.MappingNode}, nil
	}
	if err == nil {
		// Decoding refuses repeated keys, and aliases that expand without end.
		err = doc.Decode(new(any))
	}
	if err != nil {
		words := strings.Join(strings.Fields(strings.NewReplacer("yaml:", "", "unmarshal errors:", "").Replace(err.Error())), " ")
		return nil, at.fault("", "%s.", words).Then("Correct the YAML there. Save it as UTF-8, and indent with spaces, not tabs.")
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || second.Content[0].Tag != "!!null") {
		return nil, at.fault("", "the file has a second YAML document.").Then("Remove the --- line between the two.")
	}
	return checker{path, at}.check(doc.Content[0], reflect.TypeFor[Settings](), "")
}

type checker struct {
	path string
	at   origins
}

// check returns a copy of node, with no aliases, if it fits the type t.
func (c checker) check(node *yaml.Node, t reflect.Type, key string) (*yaml.Node, error) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	target := reflect.New(t).Interface()
	_, isText := target.(encoding.TextUnmarshaler)
	if isText || t.Kind() != reflect.Struct && t.Kind() != reflect.Map {
		if err := node.Decode(target); err != nil {
			if p, ok := errors.AsType[*problem.Error](err); ok {
				return nil, c.at.fault(key, "%s", p.What).Then("%s", p.Next)
			}
			return nil, c.at.fault(key, "%s has the wrong kind of value.", key).Then("Give %s.", describe(t, isText))
		}
		return node, nil
	}
	result := &yaml.Node{Kind: yaml.MappingNode}
	if node.Tag == "!!null" {
		return result, nil
	}
	if node.Kind != yaml.MappingNode {
		return nil, c.at.fault(key, "%q stands where keys are expected.", node.Value).Then("Write lines of `key: value`, with a space after the colon.")
	}
	inherited := &yaml.Node{Kind: yaml.MappingNode}
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[0].Tag == "!!merge" {
			base, err := c.check(pair[1], t, key)
			if err != nil {
				return nil, err
			}
			inherited = merge(inherited, base)
			continue
		}
		full := strings.TrimPrefix(key+"."+pair[0].Value, ".")
		c.at[full] = fmt.Sprintf("%s, line %d", c.path, pair[0].Line)
		inner, err := c.typeOf(t, pair[0].Value, full)
		if err != nil {
			return nil, err
		}
		value, err := c.check(pair[1], inner, full)
		if err != nil {
			return nil, err
		}
		result.Content = append(result.Content, pair[0], value)
	}
	return merge(inherited, result), nil
}

// typeOf is the type of the value under name in a t.
func (c checker) typeOf(t reflect.Type, name, full string) (reflect.Type, error) {
	if t.Kind() == reflect.Map {
		return t.Elem(), nil
	}
	var known []string
	for field := range t.Fields() {
		if field.Tag.Get("yaml") == name {
			return field.Type, nil
		}
		known = append(known, field.Tag.Get("yaml"))
	}
	return nil, c.at.fault(full, "unknown key %q.", name).Then("The nearest known key is %q.", text.Nearest(name, known))
}

func describe(t reflect.Type, isText bool) string {
	switch {
	case isText || t.Kind() == reflect.String:
		return "one line of text"
	case t.Kind() == reflect.Slice:
		return "a list, such as [a, b]"
	case t.Kind() == reflect.Bool:
		return "true or false"
	}
	return "a whole number"
}

// merge returns base with over laid on it, and changes neither.
func merge(base, over *yaml.Node) *yaml.Node {
	if base.Kind != yaml.MappingNode || over.Kind != yaml.MappingNode {
		return over
	}
	result := &yaml.Node{Kind: yaml.MappingNode, Content: slices.Clone(base.Content)}
	place := map[string]int{}
	for i := 0; i < len(base.Content); i += 2 {
		place[base.Content[i].Value] = i + 1
	}
	for pair := range slices.Chunk(over.Content, 2) {
		if i, ok := place[pair[0].Value]; ok {
			result.Content[i] = merge(result.Content[i], pair[1])
		} else {
			result.Content = append(result.Content, pair...)
		}
	}
	return result
}
