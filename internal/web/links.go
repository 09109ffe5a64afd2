package web

import "portico/internal/text"

// filesURL opens a folder in the file browser, or a file in the page that suits it.
func filesURL(path string) string { return "/files?path=" + text.Encode(path) }

func editURL(path string) string { return "/files/edit?path=" + text.Encode(path) }

func viewURL(path string) string { return "/files/view?path=" + text.Encode(path) }

// downloadURL gives a file as it is, and a folder as a zip.
func downloadURL(path string) string { return "/files/download?path=" + text.Encode(path) }

func submitURL(path string) string { return "/jobs/new?path=" + text.Encode(path) }

func newTemplateURL(from string) string { return "/templates/new?from=" + text.Encode(from) }

// newTerminalURL is posted to, and starts a terminal in a folder.
func newTerminalURL(dir string) string { return "/terminals?dir=" + text.Encode(dir) }
