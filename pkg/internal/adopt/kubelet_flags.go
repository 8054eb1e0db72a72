package adopt

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
)

// setFlags edits a file of the kubelet's flags. A wanted flag takes the place of the one of its name, or else goes first in the main variable.
// All else in the file stays as it is written.
func setFlags(text string, wanted, dropped []string) string {
	file, toSet := facts.ParseFlagFile(text), facts.ParseFlagFile("FLAGS="+strings.Join(wanted, " ")).Flags
	// From the end, so that each edit leaves the offsets of the next as they are.
	for _, has := range slices.Backward(file.Flags) {
		sameName := lists.Filter(toSet, func(flag facts.PlacedFlag) bool { return flag.Name == has.Name })
		switch {
		case slices.ContainsFunc(sameName, func(flag facts.PlacedFlag) bool { return slices.Equal(flag.Words, has.Words) }):
		case len(sameName) > 0:
			text = text[:has.Start] + strings.Join(sameName[0].Words, " ") + text[has.End:]
		case slices.Contains(dropped, has.Name):
			text = text[:has.Start] + text[has.End:]
		}
	}

	file = facts.ParseFlagFile(text)
	lacking := lists.Reject(toSet, func(flag facts.PlacedFlag) bool {
		return slices.ContainsFunc(file.Flags, func(has facts.PlacedFlag) bool { return slices.Equal(has.Words, flag.Words) })
	})
	// The first is kubespray's variable, and the second kubeadm's.
	main := cmp.Or(file.Values["KUBELET_ARGS"], file.Values["KUBELET_KUBEADM_ARGS"])
	if main == 0 || len(lacking) == 0 {
		return text
	}
	return text[:main] + strings.Join(facts.FlagFile{Flags: lacking}.Words(), " ") + " " + text[main:]
}

// removeFlags takes the settings of kubejet_remove_settings out of a file of the kubelet's flags.
func removeFlags(text string, removed []string) string {
	for _, has := range slices.Backward(facts.ParseFlagFile(text).Flags) {
		value := facts.Flags(has.Words)[has.Name]
		if rest, stays := configfile.FlagWithout(has.Name, value, removed); !stays {
			text = text[:has.Start] + text[has.End:]
		} else if rest != value {
			text = text[:has.Start] + "--" + has.Name + "=" + rest + text[has.End:]
		}
	}
	return text
}
