// Package docs exists only to embed the manual, for `kubejet explain`. It promises nothing to importers.
package docs

import "embed"

// Pages are the whole manual, with its translations.
//
//go:embed *.md runbooks/*.md ru/runbooks/*.md
var Pages embed.FS
