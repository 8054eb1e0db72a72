package vars

import "github.com/kubejet/kubejet/pkg/internal/facts"

// LeftAlonePrefix begins the facts that carry the site's LeftAlone to each reader.
const LeftAlonePrefix = "_kubejet_left_alone_"

func (r *Reader) Manages(subject facts.Subject) bool {
	return r.Value(LeftAlonePrefix+string(subject)) != true
}
