// Package assets exists only to embed templates and host scripts. It promises nothing to importers.
package assets

import "embed"

// Files holds host/, the scripts that run on hosts, and templates/, the files that are written there.
//
//go:embed host templates
var Files embed.FS
