package preflight

import (
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/opencontainers/go-digest"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/bundle"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

const (
	// longUpload is the upload size from which Uploads warns. It is about what fifty blank nodes need.
	longUpload = 20 * humanize.GByte
	// minuteAtGigabit is what a link of 1 Gbit/s carries in a minute.
	minuteAtGigabit = 60 * humanize.GByte / 8
)

// Uploads warns when the hosts may not pass anything on, and the plan sends so much from the bundles that this machine's link sets the pace.
func Uploads(s converge.Scope, plan step.Plan, bundles bundle.Set) []*fail.Problem {
	if len(bundles) == 0 || s.Cluster.Relay {
		return nil
	}
	archs := map[string]string{}
	for _, t := range s.Hosts() {
		archs[t.Name] = t.Seen.Arch()
	}
	total := uploadSize(plan, archs, bundles)
	if total < longUpload {
		return nil
	}
	return []*fail.Problem{{
		ID: "upload-long",
		Cause: fmt.Sprintf("this machine has to send up to %s, which takes %.0f minutes at 1 Gbit/s and %.0f at 100 Mbit/s",
			humanize.Bytes(uint64(total)), float64(total)/minuteAtGigabit, 10*float64(total)/minuteAtGigabit),
		Next: "For a faster run, fill the site's registry with `kubejet bundle push`, set the variables that it prints, and leave --bundle out.",
	}}
}

// uploadSize returns the bytes that the plan sends from the bundles. It counts each layer once per host, even if the host has it already. It
// skips what the bundles lack, which Sources reports.
func uploadSize(plan step.Plan, archs map[string]string, bundles bundle.Set) (total int64) {
	type parcel struct {
		host string
		blob digest.Digest
	}
	sizes := map[parcel]int64{}
	for _, each := range plan {
		for _, wanted := range each.Downloads {
			if file, err := bundles.File(wanted); err == nil {
				sizes[parcel{each.Host, file.Digest}] = file.Size
			}
		}
		for _, image := range each.Pulls {
			platform, _ := bundles.Image(artifact.Qualified(image.Source()), archs[each.Host])
			for _, layer := range platform.Layers {
				sizes[parcel{each.Host, layer.Digest}] = layer.Size
			}
		}
	}
	for _, size := range sizes {
		total += size
	}
	return total
}
