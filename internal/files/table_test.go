package files

import (
	"fmt"
	"strings"
	"testing"
)

func TestTablesAsPeopleSaveThem(t *testing.T) {
	for _, c := range []struct{ name, file, want, note string }{
		{"quotes.csv", "a,b\n\"x, \"\"y\"\"\",\"1\r\n2\"\n", `a|b / x, "y"|1` + "\n2", ""},
		{"decimal commas.csv", "\xef\xbb\xbfa;b\r\n1,5;2,5\r\n3,5;4,5\r\n", "a|b / 1,5|2,5 / 3,5|4,5", ""},
		{"no header.csv", "1,5;2\n3,5;4\n", "1,5|2 / 3,5|4", ""},
		{"tabs.csv", "a\tb\tc\r\t\t5\" disk\r", `a|b|c / ||5" disk`, ""},
		{"excel.tsv", "\xff\xfea\x00\t\x00\xe9\x00", "a|é", ""},
		{"named.csv", "sep=;\na,b;c\n", "a,b|c", ""},
		{"spaces.csv", "caf\xe9, b\n1, \"2, 3\"\n", "café|b / 1|2, 3", ""},
		{"ragged.csv", "Title\n\na,b\n1\n1,2,3\n", "Title / a|b / 1 / 1|2|3", ""},
		{"one column.csv", "note\nx; y\nz\n", "note / x; y / z", ""},
		{"open quote.csv", "a,b\n1,\"x\n2,y", "a|b / 1|x\n2,y", "Line 2 has a quoted cell"},
		{"empty.csv", "", "", ""},
	} {
		s, path := textFile(t, c.name, c.file)
		table, err := s.ReadTable(path, 0)
		var rows []string
		for _, row := range table.Rows {
			rows = append(rows, strings.Join(row.Cells, "|"))
		}
		notes := strings.Join(table.Notes, " ")
		if got := strings.Join(rows, " / "); err != nil || got != c.want || !strings.Contains(notes, c.note) || c.note == "" && notes != "" {
			t.Errorf("%s: got %q, %q, %v; want %q, %q", c.name, got, notes, err, c.want, c.note)
		}
	}
}

func TestATableStatesWhatItLeavesOut(t *testing.T) {
	row := strings.Repeat("é,", 149) + "é\n"
	s, path := textFile(t, "big.csv", strings.Repeat("x", 2000)+strings.Repeat(row, 12000))
	table, err := s.ReadTable(path, 0)
	if err != nil || len(table.Rows) != MaxRows+1 || table.Columns != MaxColumns || table.Rows[1].Cells[0] != "é" {
		t.Fatalf("got %d rows of %d, %v", len(table.Rows), table.Columns, err)
	}
	for _, want := range []string{"1,000 rows", "100 of 150 columns", "1,000 characters"} {
		if !strings.Contains(fmt.Sprint(table.Notes), want) {
			t.Errorf("%q lacks %q", table.Notes, want)
		}
	}
}

func FuzzTable(f *testing.F) {
	f.Add("sep=;\na;\"b\n\"\"\";c\n1\n", ';', true)
	f.Fuzz(func(t *testing.T, body string, separator rune, cut bool) {
		table, line := parseTable(body, separator, ',', cut), 0
		for _, row := range table.Rows {
			if len(row.Cells) == 0 || len(row.Cells) > table.Columns || row.Line <= line {
				t.Fatalf("%q gave %+v", body, table)
			}
			line = row.Line
		}
	})
}
