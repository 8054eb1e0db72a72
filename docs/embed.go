// Package docs exists only to embed the manual, for `kubejet explain`. It promises nothing to importers.
package docs

import "embed"

// Pages are those for users.
//
//go:embed checks.md findings.md ssh.md addons.md runbooks/*.md
var Pages embed.FS
