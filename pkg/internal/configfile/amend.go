package configfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file edits the configuration that another tool wrote. What already means the same stays as it is, byte for byte.

// Same reports whether two settings mean the same, as True and true do, 1h and 60m, or two lists in another order.
func Same(a, b string) bool { return normal(a) == normal(b) }

func normal(value string) string {
	items := strings.Split(strings.ToLower(value), ",")
	for i, item := range items {
		item = strings.Trim(item, `"' `)
		if duration, err := time.ParseDuration(item); err == nil {
			item = strconv.FormatInt(int64(duration), 10)
		}
		items[i] = item
	}
	slices.Sort(items)
	return strings.Join(items, ",")
}

func flat(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case []any:
		items := make([]string, len(value))
		for i, item := range value {
			items[i] = flat(item)
		}
		return strings.Join(items, ",")
	}
	return fmt.Sprint(value)
}

// Unmet is the part of the explicit fields that a JSON document lacks, as a merge patch, or nil.
func Unmet(document, explicit json.RawMessage) json.RawMessage {
	var has, wanted map[string]any
	_, _ = json.Unmarshal(document, &has), json.Unmarshal(explicit, &wanted) // an empty document has no fields
	if patch := unmet(has, wanted); len(patch) > 0 {
		return render.JSON(patch)
	}
	return nil
}

func unmet(has, wanted map[string]any) map[string]any {
	patch := map[string]any{}
	for key, value := range wanted {
		if section, isSection := value.(map[string]any); isSection {
			own, _ := has[key].(map[string]any)
			if inner := unmet(own, section); len(inner) > 0 {
				patch[key] = inner
			}
			continue
		}
		// Templates leave out settings that are off, so a missing field counts as off unless it is on by default.
		off := slices.Contains([]string{"", "false", "0"}, normal(flat(value)))
		metByAbsence := has[key] == nil && off && !onByDefault(key)
		if !Same(flat(has[key]), flat(value)) && !metByAbsence {
			patch[key] = value
		}
	}
	return patch
}

// nonZeroDefaults are the fields that can be set to false or 0, but have another value when left out.
var nonZeroDefaults = []string{
	// The kubelet's.
	"cgroupsPerQOS", "cpuCFSQuota", "enableControllerAttachDetach", "enableDebugFlagsHandler", "enableDebuggingHandlers", "enableProfilingHandler",
	"enableServer", "enableSystemLogHandler", "eventRecordQPS", "failCgroupV1", "failSwapOn", "healthzPort", "imageGCHighThresholdPercent",
	"imageGCLowThresholdPercent", "iptablesDropBit", "iptablesMasqueradeBit", "kubeAPIQPS", "localStorageCapacityIsolation", "makeIPTablesUtilChains",
	"nodeStatusMaxImages", "oomScoreAdj", "registerNode", "registryPullQPS", "serializeImagePulls",
	// kube-proxy's.
	"localhostNodePorts", "masqueradeBit", "maxPerCore", "min", "tcpCloseWaitTimeout", "tcpEstablishedTimeout",
	// Calico's.
	"nodeToNodeMeshEnabled",
	// containerd's.
	"disable_hugetlb_controller", "disable_snapshot_annotations", "enable_cdi", "enable_unprivileged_icmp", "enable_unprivileged_ports",
	"max_container_log_line_size", "tolerate_missing_hugetlb_controller",
}

// onByDefault reports whether a missing field may be on. That includes every feature gate, known by its capital letter, since a gate's default
// changes with the version.
func onByDefault(field string) bool {
	return slices.Contains(nonZeroDefaults, field) || strings.IndexFunc(field, unicode.IsUpper) == 0
}

// AmendYAML gives a document the explicit fields. One that cannot be read stays as it is.
func AmendYAML(document string, explicit json.RawMessage) string {
	converted, err := yaml.YAMLToJSON([]byte(document))
	if err != nil || !bytes.HasPrefix(converted, []byte("{")) {
		return document
	}
	if patch := Unmet(converted, explicit); patch != nil {
		return editYAML(document, json.RawMessage(converted), render.Overlay(converted, patch))
	}
	return document
}

// SetYAML is AmendYAML for a document in which case and order count, as in a list of rules. It fails for one that cannot be read.
func SetYAML(document string, explicit json.RawMessage) (string, error) {
	converted, err := yaml.YAMLToJSON([]byte(document))
	if err != nil || len(explicit) == 0 {
		return document, err
	} else if !bytes.HasPrefix(converted, []byte("{")) {
		return document, errors.New("it is no map in YAML")
	}
	if wanted := render.Overlay(converted, explicit); !reflect.DeepEqual(filled(wanted), filled(converted)) {
		return editYAML(document, json.RawMessage(converted), wanted), nil
	}
	return document, nil
}

// filled decodes JSON and drops the fields that are empty or zero, which mean the same as absent ones.
func filled(document json.RawMessage) any {
	var tree any
	_ = json.Unmarshal(document, &tree) // it has just been encoded
	var prune func(any) bool
	prune = func(value any) (empty bool) {
		switch value := value.(type) {
		case map[string]any:
			maps.DeleteFunc(value, func(_ string, inner any) bool { return prune(inner) })
			return len(value) == 0
		case []any:
			lists.Map(value, prune)
			return len(value) == 0
		}
		return value == nil || value == "" || value == 0.0
	}
	prune(tree)
	return tree
}

// droppedFlags gives the minor that no longer takes a flag which kubespray or kubeadm once set.
var droppedFlags = map[string]map[string]uint{
	"kubelet": {
		"network-plugin": 24, "cni-conf-dir": 24, "cni-bin-dir": 24, "dynamic-config-dir": 24, "logtostderr": 26, "container-runtime": 27, "pod-infra-container-image": 35,
	},
	spec.APIServer:         {"insecure-port": 24, "insecure-bind-address": 24, "logtostderr": 26},
	spec.ControllerManager: {"port": 24, "address": 24, "logtostderr": 26, "pod-eviction-timeout": 27},
	spec.Scheduler:         {"port": 24, "address": 24, "logtostderr": 26},
}

// DroppedFlags returns the program's flags that the given version no longer accepts, sorted.
func DroppedFlags(program string, version spec.Version) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(droppedFlags[program])), func(flag string) bool { return !version.AtLeast(1, droppedFlags[program][flag]) })
}

// Readdress replaces IP addresses in a text. pairs lists each old address followed by its replacement.
func Readdress(text string, pairs ...netip.Addr) string {
	moves := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		if _, known := moves[pair[0].String()]; !known && pair[0].IsValid() && pair[1].IsValid() {
			moves[pair[0].String()] = pair[1].String()
		}
	}
	return anyAddress.ReplaceAllStringFunc(text, func(found string) string { return cmp.Or(moves[found], found) })
}

var anyAddress = regexp.MustCompile(`\d+\.\d+\.\d+\.\d+|[0-9a-f]+(:[0-9a-f]*){2,}`)

var etcdList = regexp.MustCompile(`(?m)(^[ \t]*- )?https://[\d.]+:2379(?:(?:,|\n[ \t]*- )https://[\d.]+:2379)*`)

// RelistEtcd replaces each list of etcd client URLs in a text, comma-separated or YAML, with these endpoints.
func RelistEtcd(text string, endpoints []string) string {
	return etcdList.ReplaceAllStringFunc(text, func(list string) string {
		item, _, _ := strings.Cut(list, "https://")
		separator := ","
		if item != "" {
			separator = "\n" + item
		}
		if Same(strings.ReplaceAll(strings.TrimPrefix(list, item), separator, ","), strings.Join(endpoints, ",")) {
			return list
		}
		return item + strings.Join(endpoints, separator)
	})
}
