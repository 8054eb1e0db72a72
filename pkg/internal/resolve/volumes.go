package resolve

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// volumeClass is one of local_volume_provisioner_storage_classes.
type volumeClass struct {
	HostDir       string     `json:"host_dir"`
	MountDir      string     `json:"mount_dir"`
	VolumeMode    string     `json:"volume_mode"`
	FSType        string     `json:"fs_type"`
	NamePattern   string     `json:"name_pattern"`
	ReclaimPolicy string     `json:"reclaim_policy"`
	BlockCleaner  vars.Texts `json:"block_cleaner_command"`
}

// VolumeClasses are the storage classes for local volumes, by name. The add-on's template calls it.
func (r *reader) VolumeClasses() (classes map[string]volumeClass) {
	const name = "local_volume_provisioner_storage_classes"
	r.Decode(name, "a map of storage classes, each with a host_dir", &classes)
	if len(classes) == 0 {
		folder := cmp.Or(r.Text("local_volume_provisioner_base_dir"), "/mnt/disks")
		usual := volumeClass{HostDir: folder, MountDir: r.Text("local_volume_provisioner_mount_dir"), VolumeMode: "Filesystem", FSType: "ext4"}
		classes = map[string]volumeClass{cmp.Or(r.Text("local_volume_provisioner_storage_class"), "local-storage"): usual}
	}
	for _, class := range classes {
		if !strings.HasPrefix(class.HostDir, "/") {
			r.Invalid(name, "has a class whose host_dir is no absolute path", "Write it like /mnt/disks.")
		}
	}
	return classes
}

var fileMode = regexp.MustCompile(`^0?[0-7]{3}$`)

// volumeFolders are the folders in which a node's local volumes are looked for, and their mode.
func (r *reader) volumeFolders() (folders []string, mode string) {
	classes := r.VolumeClasses()
	for _, name := range slices.Sorted(maps.Keys(classes)) {
		folders = append(folders, classes[name].HostDir)
	}
	const name = "local_volume_provisioner_directory_mode"
	// YAML reads an unquoted 0700 as an octal number, and Ansible takes that.
	_, isText := r.Value(name).(string)
	if number, err := strconv.Atoi(r.Text(name)); !isText && err == nil && number >= 0 && number <= 0o777 {
		return folders, fmt.Sprintf("%04o", number)
	}
	return folders, r.Matching(name, fileMode, `"0700"`)
}
