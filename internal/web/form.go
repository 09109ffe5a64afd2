package web

import (
	"net/url"
	"strings"

	"portico/internal/form"
	"portico/internal/ui"
)

// answersOf reads the fields that formField drew. A ticked box sends 1 after its hidden 0.
func answersOf(values url.Values) map[string]string {
	answers := map[string]string{}
	for key, sent := range values {
		if name, ok := strings.CutPrefix(key, form.Field{}.Key()); ok {
			answers[name] = sent[len(sent)-1]
		}
	}
	return answers
}

// formFieldHint tells what a field takes, and which variable the script gets.
func formFieldHint(field form.Field) string {
	words := []string{"`$" + field.Name + "`"}
	if field.Required {
		words = append(words, "required")
	}
	if bounds := field.Range(); bounds != "" {
		words = append(words, bounds)
	}
	if help := strings.Join(strings.Fields(field.Help), " "); help != "" {
		words = append(words, help)
	}
	return strings.Join(words, " · ")
}

func formFieldOptions(field form.Field, current string) (options []ui.Option) {
	if field.Default == "" || current == "" {
		options = append(options, ui.Option{Label: "None"})
	}
	for _, option := range field.Options {
		options = append(options, ui.Option{Value: option, Label: option})
	}
	return withCurrent(options, current)
}
