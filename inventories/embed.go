// Package inventories exists only to embed the starter inventory. It promises nothing to importers.
package inventories

import "embed"

// Starter is what `kubejet init` writes.
//
//go:embed starter
var Starter embed.FS
