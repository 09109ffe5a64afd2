package jobfile

import (
	"fmt"
	"slices"
	"strings"

	"portico/internal/problem"
	"portico/internal/text"
)

const prefix = "#SBATCH"

// An option is one sbatch option, from a directive, a variable or a field.
type option struct {
	name, value string
	words       []*word // a directive's words
	variable    string  // or the variable that set it
}

// A word is one argument on a directive's line.
type word struct {
	text       string
	line       int // from 0
	start, end int // its place in the line, quotes included
}

// where says how and where the user wrote the option.
func (o option) where() string {
	if o.variable != "" {
		return fmt.Sprintf("`%s=%s` in the environment", o.variable, text.Line(o.value))
	}
	written := make([]string, len(o.words))
	for i, w := range o.words {
		written[i] = w.text
	}
	return fmt.Sprintf("`%s` on line %d", text.Line(strings.Join(written, " ")), o.words[0].line+1)
}

func badDirective(line int, format string, args ...any) *problem.Error {
	return problem.New(problem.Refused, "bad_directive", "Line %d of the script: %s", line+1, fmt.Sprintf(format, args...))
}

func isCommand(line string) bool {
	trimmed := strings.TrimSpace(line)
	return trimmed != "" && trimmed[0] != '#'
}

// directiveWords returns the words of the directives before the first command,
// as far as the second component of a heterogeneous job.
func directiveWords(lines []string) (words []*word, err error) {
	for n, line := range lines {
		if isCommand(line) {
			break
		}
		if !strings.HasPrefix(line, prefix) {
			continue
		}
		found, err := splitWords(line, n, len(prefix))
		if err != nil {
			return nil, err
		}
		if len(found) > 0 && (strings.EqualFold(found[0].text, "hetjob") || strings.EqualFold(found[0].text, "packjob")) {
			break
		}
		words = append(words, found...)
	}
	return words, nil
}

// splitWords follows sbatch: both quote marks and the backslash work, and an
// unquoted # starts a comment, even inside a word.
func splitWords(line string, n, from int) (words []*word, err error) {
	var current []byte
	var quote byte
	start := -1
	finish := func(end int) {
		if start >= 0 {
			words = append(words, &word{string(current), n, start, end})
		}
		current, start = nil, -1
	}
	for i := from; i < len(line); i++ {
		c := line[i]
		if quote == 0 && strings.IndexByte(" \t\r\v\f#", c) >= 0 {
			if finish(i); c == '#' {
				return words, nil
			}
			continue
		}
		if start < 0 {
			start = i
		}
		switch {
		case c == '\\':
			if i++; i < len(line) {
				current = append(current, line[i])
			}
		case c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		default:
			current = append(current, c)
		}
	}
	if quote != 0 {
		return nil, badDirective(n, "a %c quote is never closed.", quote).Then("Close it on the same line.")
	}
	finish(len(line))
	return words, nil
}

// readOptions groups words into options as getopt does, and returns the words
// from the first that belongs to none.
func readOptions(words []*word) (options []option, rest []*word) {
	for len(words) > 0 {
		w := words[0].text
		if len(w) < 2 || w[0] != '-' || w == "--" {
			break
		}
		var found []option
		var open bool // the last option still needs its value
		if w[1] == '-' {
			name, value, has := strings.Cut(w[2:], "=")
			name = fullName(name)
			takes, known := takesValue[name]
			// Sites add options with plugins; the next word is the only clue to their form.
			open = !has && (takes || !known && len(words) > 1 && !strings.HasPrefix(words[1].text, "-"))
			found = []option{{name: name, value: value}}
		} else {
			found, open = shortOptions(w[1:])
		}
		used := 1
		if open && len(words) > 1 {
			found[len(found)-1].value, used = words[1].text, 2
		}
		for _, o := range found {
			o.words = words[:used]
			options = append(options, o)
		}
		words = words[used:]
	}
	return options, words
}

func shortOptions(letters string) (found []option, open bool) {
	for i := range len(letters) {
		name, known := shortNames[letters[i]]
		if !known || takesValue[name] {
			return append(found, option{name: name, value: letters[i+1:]}), known && i == len(letters)-1
		}
		found = append(found, option{name: name})
	}
	return found, false
}

// fullName completes a long option that is abbreviated without ambiguity.
func fullName(name string) string {
	if _, ok := takesValue[name]; !ok {
		var matches []string
		for known := range takesValue {
			if strings.HasPrefix(known, name) {
				matches = append(matches, known)
			}
		}
		if len(matches) == 1 {
			name = matches[0]
		}
	}
	if canonical, ok := aliases[name]; ok {
		return canonical
	}
	return name
}

func strayWord(w *word) error {
	if strings.ContainsAny(w.text, "–—−“”‘’\u00a0") {
		return badDirective(w.line, "%q holds a typographic dash, quote or space, as word processors write.", w.text).
			Then("Type it again with plain characters.")
	}
	return badDirective(w.line, "%q belongs to no option.", w.text).
		Then("Write options as --name=value, with no spaces around the =, and put quotes around a value that has spaces.")
}

// without returns the script with these options taken out of their lines.
// Lines keep their numbers, so that the shell's messages match the user's file.
func without(lines []string, removed []option) []byte {
	byLine := map[int][]*word{}
	for _, o := range removed {
		for _, w := range o.words {
			byLine[w.line] = append(byLine[w.line], w)
		}
	}
	lines = slices.Clone(lines)
	for n, words := range byLine {
		line := []byte(lines[n])
		for _, w := range words {
			copy(line[w.start:w.end], strings.Repeat(" ", w.end-w.start))
		}
		if left, _ := splitWords(string(line), n, len(prefix)); len(left) == 0 {
			lines[n] = "#" + lines[n]
		} else {
			lines[n] = string(line)
		}
	}
	return []byte(strings.Join(lines, "\n"))
}
