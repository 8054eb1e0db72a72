// Package manual reads the manual's pages and tables, so that the program and its pages cannot disagree.
package manual

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kubejet/kubejet/docs"
	"github.com/kubejet/kubejet/pkg/internal/render"
)

var link = regexp.MustCompile(`\[([^\]]+)\]\(([^)#]*)[^)]*\)`)

func read(pattern string) map[string]string {
	names, err := fs.Glob(docs.Pages, pattern)
	render.Check(err)
	pages := map[string]string{}
	for _, name := range names {
		content, err := docs.Pages.ReadFile(name)
		render.Check(err)
		pages[strings.TrimSuffix(path.Base(name), ".md")] = string(content)
	}
	return pages
}

var (
	references = sync.OnceValue(func() map[string]string { return read("*.md") })
	runbooks   = sync.OnceValue(func() map[string]string { return read("runbooks/*.md") })
	russian    = sync.OnceValue(func() map[string]string { return read("ru/runbooks/*.md") })
)

// References are the names of the reference pages, sorted.
func References() []string { return slices.Sorted(maps.Keys(references())) }

// Runbooks are their names, sorted.
func Runbooks() []string { return slices.Sorted(maps.Keys(runbooks())) }

// Page is the text of a runbook or a reference page, or "". It is in the language of the locale, such as ru_RU.UTF-8, if it has been translated.
func Page(name, locale string) string { return plain(source(name, locale)) }

func source(name, locale string) string {
	if strings.HasPrefix(locale, "ru") && russian()[name] != "" {
		return russian()[name]
	}
	return cmp.Or(runbooks()[name], references()[name])
}

func titleOf(page string) string {
	title, _, _ := strings.Cut(strings.TrimPrefix(page, "# "), "\n")
	return title
}

// plain turns a link to another page into the command that prints it, and any other into its text.
func plain(text string) string {
	return link.ReplaceAllStringFunc(text, func(whole string) string {
		parts := link.FindStringSubmatch(whole)
		name := strings.TrimSuffix(path.Base(parts[2]), ".md")
		switch {
		case strings.HasPrefix(parts[2], "../../runbooks/"):
			return parts[1] + " (`LC_ALL=C kubejet explain " + name + "`)" // a translation names its original
		case source(name, "") != "":
			return parts[1] + " (`kubejet explain " + name + "`)"
		}
		return parts[1]
	})
}
