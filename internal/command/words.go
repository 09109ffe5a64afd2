package command

import (
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"portico/internal/problem"
)

// Quote joins words into a bash command that runs them as they are.
func Quote(words ...string) (string, error) {
	quoted := make([]string, len(words))
	for i, word := range words {
		var err error
		if quoted[i], err = syntax.Quote(word, syntax.LangBash); err != nil {
			return "", fmt.Errorf("quote %q: %w", word, err)
		}
	}
	return strings.Join(quoted, " "), nil
}

// Split is the reverse of Quote. It runs and expands nothing: a line that
// needs a shell to mean something is refused.
func Split(line string) (words []string, err error) {
	refuse := func(cause error) error {
		return problem.New(problem.Malformed, "bad_words", "%.80q is not a plain list of words.", line).
			Then("Close every quote, and put single quotes around characters such as $, ; and |.").Because(cause)
	}
	for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(line)) {
		if err != nil {
			return nil, refuse(err)
		}
		plain := true
		syntax.Walk(word, func(node syntax.Node) bool {
			switch node.(type) {
			case nil, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
			default:
				plain = false
			}
			return plain
		})
		if !plain {
			return nil, refuse(nil)
		}
		// An empty quote in front keeps a leading ~ as it is.
		word.Parts = append([]syntax.WordPart{&syntax.SglQuoted{}}, word.Parts...)
		fields, err := expand.Fields(&expand.Config{}, word)
		if err != nil {
			return nil, refuse(err)
		}
		words = append(words, fields...)
	}
	return words, nil
}
