package files

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"portico/internal/text"
)

// The limits of a Table.
const (
	MaxRows    = 1000 // below the first
	MaxColumns = 100
	maxCell    = 1000 // characters
)

// Separators are those that a table may have. Of two that fit equally the
// earlier wins, as commas also stand in numbers and in prose.
const Separators = "\t;,|"

// Table is the start of a CSV or TSV file. Cells are text: nothing is converted.
type Table struct {
	Separator rune
	Rows      []Row
	Columns   int      // of the widest row
	Notes     []string // what is left out or doubtful
}

// Row is one record. It may have fewer cells than the table has columns.
type Row struct {
	Line  int // in the file, from 1
	Cells []string
}

// ReadTable reads the start of a file of any size. It finds the separator,
// unless it is given one of Separators.
func (s *Service) ReadTable(path string, separator rune) (Table, error) {
	c, err := s.Open(path)
	if err != nil {
		return Table{}, err
	}
	defer c.Close()
	data, more, err := c.head(MaxText)
	if err != nil {
		return Table{}, err
	}
	if more {
		data = data[:marked(data).wholeCharacters(data)]
	}
	body, _, ok := decodeText(data)
	if !ok {
		return Table{}, notText(c.Path)
	}
	usual := '\t'
	if strings.EqualFold(filepath.Ext(path), ".csv") {
		usual = ','
	}
	return parseTable(toLF.Replace(body), separator, usual, more), nil
}

// parseTable takes cut to mean that the file goes on after body.
func parseTable(body string, separator, usual rune, cut bool) Table {
	if end := strings.LastIndexByte(body, '\n'); cut && end > 0 {
		body = body[:end]
	}
	if !strings.ContainsRune(Separators, separator) {
		separator = 0
	}
	// Excel names the separator in a line of its own.
	if len(body) > 5 && strings.HasPrefix(body, "sep=") && body[5] == '\n' && strings.IndexByte(Separators, body[4]) >= 0 {
		separator, body = cmp.Or(separator, rune(body[4])), body[5:]
	}
	if separator == 0 {
		separator = cmp.Or(findSeparator(body), usual)
	}
	t := Table{Separator: separator}
	var err error
	if t.Rows, err = records(body, separator, MaxRows+2, false); err != nil {
		t.Rows, _ = records(body, separator, MaxRows+2, true)
	}
	if bad, ok := errors.AsType[*csv.ParseError](err); ok && errors.Is(err, csv.ErrQuote) {
		t.Notes = append(t.Notes, fmt.Sprintf("Line %d has a quoted cell that does not end properly, so cells after it may have run together.", bad.StartLine))
	}
	t.limit(cut)
	return t
}

func (t *Table) limit(cut bool) {
	if cut || len(t.Rows) > MaxRows+1 {
		t.Rows = t.Rows[:min(len(t.Rows), MaxRows+1)]
		t.Notes = append(t.Notes, fmt.Sprintf("The file goes on. A preview shows up to %s rows, from the first %s.", text.Number(MaxRows), MaxText))
	}
	widest, long := 0, false
	for i, row := range t.Rows {
		widest = max(widest, len(row.Cells))
		t.Rows[i].Cells = row.Cells[:min(len(row.Cells), MaxColumns)]
		for j, cell := range t.Rows[i].Cells {
			if short := fmt.Sprintf("%.*s", maxCell, cell); short != cell {
				row.Cells[j], long = short+"…", true
			}
		}
	}
	if t.Columns = min(widest, MaxColumns); widest > MaxColumns {
		t.Notes = append(t.Notes, fmt.Sprintf("These are the first %d of %s columns.", MaxColumns, text.Number(widest)))
	}
	if long {
		t.Notes = append(t.Notes, fmt.Sprintf("Cells are cut after %s characters.", text.Number(maxCell)))
	}
}

func records(body string, separator rune, limit int, lenient bool) (rows []Row, err error) {
	r := csv.NewReader(strings.NewReader(body))
	r.Comma, r.FieldsPerRecord, r.LazyQuotes = separator, -1, lenient
	r.TrimLeadingSpace = separator != '\t' // where it would swallow empty cells
	for len(rows) < limit {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return rows, err
		}
		line, _ := r.FieldPos(0)
		rows = append(rows, Row{line, cells})
	}
	return rows, nil
}

// findSeparator picks the one that splits the most rows into the same number of
// cells, or 0 if none splits even half of them.
func findSeparator(body string) (best rune) {
	most := 0
	for _, separator := range Separators {
		rows, _ := records(body, separator, 200, true)
		widths, split := map[int]int{}, 0
		for _, row := range rows {
			if len(row.Cells) > 1 {
				widths[len(row.Cells)]++
				split++
			}
		}
		for _, count := range widths {
			if count > most && (2*split >= len(rows) || count > 1 && len(rows[len(rows)-1].Cells) > 1) {
				best, most = separator, count
			}
		}
	}
	return best
}
