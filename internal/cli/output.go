package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"portico/internal/jobs"
	"portico/internal/sched"
	"portico/internal/text"
)

// A colour is the number in its terminal escape.
type colour string

const (
	bold, red, green, yellow, blue, grey colour = "1", "31", "32", "33", "34", "90"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func paint(f *os.File, c colour, s string) string {
	if os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb" || !isTerminal(f) {
		return s
	}
	return "\x1b[" + string(c) + "m" + s + "\x1b[0m"
}

func stateColour(s sched.State) colour {
	switch s {
	case sched.Running:
		return blue
	case sched.Succeeded:
		return green
	case sched.Pending, sched.Held, sched.Suspended:
		return yellow
	case sched.Failed, sched.Timeout, sched.OutOfMemory:
		return red
	}
	return grey
}

func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// say tells the user something that is not a result.
func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, text.Line(fmt.Sprintf(format, args...)))
}

func note(notes ...string) {
	for _, n := range notes {
		fmt.Fprintln(os.Stderr, paint(os.Stderr, blue, "Note:"), text.Line(n))
	}
}

func warn(sources ...jobs.Source) {
	for _, warning := range jobs.Warnings(sources...) {
		fmt.Fprintln(os.Stderr, paint(os.Stderr, yellow, "Warning:"), text.Line(warning))
	}
}

var escapes = regexp.MustCompile("\x1b\\[[0-9]*m")

// printTable lines up rows whose cells are already safe to print. text/tabwriter
// would miscount colours and wide characters.
func printTable(rows [][]string) error {
	width := func(cell string) int {
		if strings.Contains(cell, "\x1b") {
			cell = escapes.ReplaceAllString(cell, "")
		}
		return runewidth.StringWidth(cell)
	}
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row[:len(row)-1] {
			widths[i] = max(widths[i], width(cell))
		}
	}
	out := bufio.NewWriter(os.Stdout)
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell + strings.Repeat(" ", max(widths[i]-width(cell), 0)+2))
		}
		fmt.Fprintln(out, strings.TrimRight(line.String(), " "))
	}
	return out.Flush()
}

// facts is a list of labelled values, without the empty ones.
type facts [][]string

func (f *facts) add(label, value string) {
	if value != "" {
		*f = append(*f, []string{paint(os.Stdout, grey, label), text.Line(value)})
	}
}
