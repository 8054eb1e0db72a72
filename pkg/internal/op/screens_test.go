//go:build !race

package op_test

import (
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/op"
	"github.com/kubejet/kubejet/pkg/internal/ui"
)

func init() {
	const columns = 80
	op.Screens.Review = func(proposal *engine.Proposal) string {
		return ui.Review(proposal, (&ui.Redactor{}).Impact(proposal.Impact()), ui.Brief, columns)
	}
	op.Screens.Status = func(status *op.Status) string { return ui.Status(status, columns, false) + "$" }
}
