package sim

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// script plays one of assets/host, and gives its output.
type script func(*Host, Call) string

func silent(do func(*Host, Call)) script {
	return func(h *Host, call Call) string {
		do(h, call)
		return ""
	}
}

var scripts = map[string]script{
	"probe": (*Host).probe, "probe-adopted": (*Host).probeAdopted, "static-pod": (*Host).staticPod, "render-pod": (*Host).renderPod,
	"files": func(h *Host, call Call) string { return h.pack(h.matching(call.Args...)) },
	"give":  func(h *Host, call Call) string { return h.pack(h.matching(call.Args[2:]...)) },

	"fetch": silent((*Host).fetch), "change": silent((*Host).change), "commit": silent((*Host).commit), "roll-back": silent((*Host).rollBack),
	"images": silent((*Host).pullImages), "clean": silent((*Host).clean), "take-over": silent((*Host).takeOver),
	"kubeadm": silent((*Host).kubeadm), "init": silent((*Host).initPlane), "join": silent((*Host).join),
	"take-ca": silent((*Host).takeCA), "upload-config": silent((*Host).uploadConfig), "restart-kubelet": silent(func(h *Host, _ Call) { h.StartKubelet() }),
	"etcd-begin": silent((*Host).beginEtcd), "etcd-certificates": silent((*Host).unpack), "etcd-swap": silent((*Host).swapEtcd),

	"kubelet-certificate": silent(func(h *Host, call Call) {
		h.Write(spec.KubeletDir+"/pki/kubelet-"+call.Args[0]+"-current.pem", string(call.Input))
	}),
	"move-runtime": silent((*Host).moveRuntime),
	"restart-etcd": silent(func(h *Host, _ Call) {
		h.Active["etcd.service"] = true
		h.startEtcd()
	}),

	"begin-control-plane": silent(func(h *Host, call Call) {
		h.claim()
		h.Write(state+"/stage", call.Args[0])
		h.Write(state+"/founders", call.Args[1])
	}),
	"become-member": silent(func(h *Host, _ Call) {
		h.Write(state+"/stage", string(facts.Member))
		h.remove(spec.Inherited)
	}),
	"keep-labels": silent(func(h *Host, call Call) {
		h.claim()
		h.Write(spec.Inherited, string(call.Input))
	}),
	"sysctls": silent(func(h *Host, call Call) {
		for pair := range slices.Chunk(call.Args, 2) {
			h.Sysctls[pair[0]] = pair[1]
		}
	}),
	"swap-off":    silent(func(h *Host, _ Call) { h.Write(state+"/masked-swap", "") }),
	"etcd-record": silent(func(h *Host, call Call) { h.Write(state+"/etcd-record", call.Args[0]) }),
}

func (h *Host) claim() { h.Write(state+"/format", "1") }

func (h *Host) unpack(call Call) { maps.Copy(h.Files, Unpack(call.Input)) }

// fetch takes how, name, checksum, version, shape and target.
func (h *Host) fetch(call Call) {
	h.claim()
	name, checksum, version, shape, target := call.Args[1], call.Args[2], call.Args[3], call.Args[4], call.Args[5]
	if shape == "staged" {
		_, sum, _ := strings.Cut(checksum, ":")
		h.Write(state+"/staged/"+sum, "")
		return
	}
	if shape == "binary" {
		target = path.Dir(target)
	}
	h.Write(state+"/incoming/"+name, checksum+" "+version+" "+target)
}

// change takes the part, "check" or "", the programs, and the obsolete paths.
func (h *Host) change(call Call) {
	h.claim()
	part := call.Args[0]
	owned := strings.Fields(h.Text(state + "/owned/" + part))
	for _, pending := range strings.Fields(part + " " + call.Args[1]) {
		h.Write(state+"/owed/"+pending, "")
	}
	for name := range strings.FieldsSeq(call.Args[2]) {
		fetched := strings.Fields(h.Text(state + "/incoming/" + name))
		h.Write(state+"/programs/"+name, fetched[0]+" "+fetched[1])
		h.programs[name] = facts.Program{Version: fetched[1], Dir: fetched[2]}
		owned = append(owned, fetched[2]+"/"+name)
	}
	for file, content := range Unpack(call.Input) {
		if strings.HasPrefix(file, "/.written/") {
			h.Files[state+"/previous/"+part+file] = content
			continue
		}
		if old, existed := h.Files[file]; existed {
			h.Files[state+"/previous/"+part+"/files"+file] = old
		} else {
			h.Write(state+"/previous/"+part+"/absent", h.Text(state+"/previous/"+part+"/absent")+file+"\n")
		}
		h.Files[file], owned = content, append(owned, file)
	}
	h.remove(call.Args[3:]...)
	owned = slices.DeleteFunc(owned, func(file string) bool { return slices.Contains(call.Args[3:], file) })
	if len(owned) > 0 || h.has(state+"/owned/"+part) {
		h.Write(state+"/owned/"+part, strings.Join(append(lists.Unique(owned), ""), "\n"))
	}
}

// moveTree renames each file below a folder.
func (h *Host) moveTree(from, to string) {
	for _, file := range h.matching(from + "/") {
		h.Files[to+strings.TrimPrefix(file, from)] = h.Files[file]
		delete(h.Files, file)
	}
}

func (h *Host) commit(call Call) {
	previous := state + "/previous/" + call.Args[0]
	h.moveTree(previous+"/.written", state+"/written")
	h.remove(previous+"/", state+"/owed/"+call.Args[0])
}

func (h *Host) rollBack(call Call) {
	previous := state + "/previous/" + call.Args[0]
	h.moveTree(previous+"/files", "")
	h.remove(strings.Fields(h.Text(previous + "/absent"))...)
	h.remove(previous + "/")
}

func (h *Host) pullImages(call Call) {
	if call.Args[1] == "pin" {
		for _, image := range call.Args[2:] {
			h.images[image] = true
		}
	}
}

func (h *Host) clean(Call) { *h = *newHost(h.site, h.name) }

func (h *Host) takeOver(call Call) {
	h.claim()
	h.Write(state+"/builder", call.Args[0])
	if !strings.Contains(call.Args[1], "plane") {
		return
	}
	h.Write(spec.ClusterRecord, string(call.Input))
	for _, pod := range spec.ControlPlanePods {
		if manifest := h.manifest(pod); manifest != "" {
			h.Write(state+"/rendered/"+pod+".yaml", manifest)
		}
	}
}

func (h *Host) manifest(pod string) string {
	return h.concatenated(spec.ManifestDir + "/" + pod + ".y*ml")
}

// staticPod has the kubelet run whatever the manifest says, at once.
func (h *Host) staticPod(call Call) string {
	manifest := h.manifest(call.Args[1])
	if call.Args[2] == "stop" {
		h.restarts++
	}
	if call.Args[2] != "state" || manifest == "" {
		return ""
	}
	pod := step.Digest([]byte(manifest))
	return fmt.Sprintf("%s CONTAINER_RUNNING 0 %[1]s-%d %s", pod, h.restarts, facts.ParsePod(manifest).Spec.Containers[0].Image)
}

var enabledUnit = regexp.MustCompile(`enable (?:--now )?([a-z-]+)(;|$)`)

// shell plays the short commands that have an output, or an effect that a probe would see.
func shell(h *Host, call Call) string {
	command := call.Name
	for _, match := range enabledUnit.FindAllStringSubmatch(command, -1) {
		h.Active[match[1]+".service"] = h.Active[match[1]+".service"] || match[1] != "kubelet"
	}
	switch {
	case strings.Contains(command, `enable --now "$1"`):
		h.Active[call.Args[0]+".service"] = true
	case strings.Contains(command, `"$1" --version`):
		return "Kubernetes v" + h.programs["kubelet"].Version
	case strings.Contains(command, "boot_id"):
		return fmt.Sprint("boot-", h.boots)
	case strings.Contains(command, "systemctl reboot"):
		h.boots++
		h.StartKubelet()
	case strings.Contains(command, "healthcheck-client.crt"):
		return string(slices.Concat(h.site.ca.Certificate, []byte("@\n"), h.site.leaf.Certificate, h.site.leaf.Key))
	case slices.Contains(call.Args, "--print-manifest"):
		return kubeadmAddons[call.Args[4]]
	case strings.HasPrefix(command, `sh cat "$1/founders"`):
		return h.Text(state + "/founders")
	case strings.HasPrefix(command, `sh cat "$1"`):
		return h.Text(call.Args[0])
	case strings.HasPrefix(command, `sh rm -f "$1"`):
		h.remove(call.Args[0])
	case strings.HasPrefix(command, `sh rm -rf "$1/staged"`):
		h.remove(append(slices.Clone(call.Args[1:]), state+"/staged/")...)
	case strings.HasPrefix(command, `sh printf '%s ended`):
		h.Write(call.Args[0], call.Args[1]+" ended\n")
	case strings.HasPrefix(command, `sh printf '%s\n' "$2" >"$1"`):
		h.Write(call.Args[0], call.Args[1]+"\n")
	}
	return ""
}
