package manual

// This file finds the pages, ids and variables that have some words.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/lists"
)

// mostFound is how many names of one kind a search gives, so that its result fits a screen.
const mostFound = 6

// Search gives the names that `explain` takes, the best first. A text is found if it has all the words, in any case.
func Search(words []string, locale string) (found []Entry) {
	rowText := func(parts []Part) string {
		return fmt.Sprint(lists.Map(parts, func(part Part) string { return part.Text }))
	}
	title := func(name string) string { return titleOf(source(name, locale)) }
	page := func(name string) string { return source(name, locale) + source(name, "") }
	for _, kind := range []struct {
		name          string
		names         []string
		summary, text func(string) string
	}{
		{"Runbooks", Runbooks(), title, page},
		{"Reference pages", References(), title, page},
		{"Errors", IDs(), func(id string) string { return Explain(id)[0].Parts[0].Text }, func(id string) string { return rowText(Explain(id)[0].Parts) }},
		{"Variables", Variables(), func(name string) string { return variables()[name][0].Text }, func(string) string { return "" }},
	} {
		scores := map[string]float64{}
		for _, name := range kind.names {
			scores[name] = score(words, name+" "+kind.summary(name), kind.text(name))
		}
		best := lists.Filter(kind.names, func(name string) bool { return scores[name] > 0 })
		slices.SortStableFunc(best, func(a, b string) int { return cmp.Compare(scores[b], scores[a]) })
		if len(best) > mostFound {
			kind.name += fmt.Sprintf(" (%d of %d; add a word for fewer)", mostFound, len(best))
		}
		if len(best) > 0 {
			found = append(found, Entry{kind.name, lists.Map(best[:min(len(best), mostFound)], func(name string) Part { return Part{name, kind.summary(name)} })})
		}
	}
	return found
}

// score counts a word in the heading for more than any number of them in the text.
func score(words []string, heading, text string) (sum float64) {
	heading, text = strings.ToLower(heading), strings.ToLower(text)
	for _, word := range words {
		word = strings.ToLower(word)
		switch {
		case strings.Contains(heading, word):
			sum += 1 + 1/float64(len(heading))
		case strings.Contains(text, word):
			sum += float64(strings.Count(text, word)) / float64(len(text))
		default:
			return 0
		}
	}
	return sum
}
