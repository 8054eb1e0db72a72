package vars

import "github.com/kubejet/kubejet/pkg/internal/facts"

// LeftAlonePrefix is the prefix of the host facts that tell each reader which subjects are in facts.Site.LeftAlone.
const LeftAlonePrefix = "_kubejet_left_alone_"

func (r *Reader) Manages(subject facts.Subject) bool {
	return r.Value(LeftAlonePrefix+string(subject)) != true
}
