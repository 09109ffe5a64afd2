package web

import (
	"strings"
	"testing"
	"time"
)

func TestGrantsExpireAndAreBounded(t *testing.T) {
	var g grants
	now := time.Now()
	secret := g.issue("/r.html", "cookie", now)
	if found, ok := g.find(secret, now.Add(grantLife-time.Second)); !ok || found.path != "/r.html" {
		t.Errorf("a live grant gave %+v", found)
	}
	if _, ok := g.find(secret, now.Add(grantLife)); ok {
		t.Error("a grant outlived its time")
	}
	for range maxGrants {
		g.issue("/other.html", "cookie", now)
	}
	if _, ok := g.find(secret, now); ok || len(g.list) != maxGrants {
		t.Errorf("%d grants are kept", len(g.list))
	}
}

func TestMarkdownLinksLeadToFilesAndNeverToScripts(t *testing.T) {
	for body, want := range map[string]string{
		"![p](../figs/a%20b.png?raw=1)": `src="/files/raw?path=/h/figs/a%20b.png"`,
		"![p](100%.png)":                `src="/files/raw?path=/h/p/100%25.png"`,
		"[n](notes.md)":                 `href="/files/view?path=/h/p/notes.md" target="_top"`,
		"[n](#part)":                    `<a href="#part">`,
		"[n](javascript:alert(1))":      `<a href=""`,
		"<script>alert(1)</script>":     "<!-- raw HTML omitted -->",
		strings.Repeat(">", 200_000):    "<pre>&gt;&gt;",
		"---\ntitle: x\n---\ntext":      "<pre><code>title: x\n</code></pre>",
	} {
		if html, err := renderMarkdown(body, "/h/p"); err != nil || !strings.Contains(html, want) {
			t.Errorf("%.80q gave %.200q, %v; want %q", body, html, err, want)
		}
	}
}
