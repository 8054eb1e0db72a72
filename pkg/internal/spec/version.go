package spec

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"
)

// Version is a release number. The zero value means unknown.
type Version struct{ Major, Minor, Patch uint }

// ParseVersion reads "1.34.3", with or without a leading v.
func ParseVersion(text string) (Version, error) {
	parsed, err := version.ParseSemantic(text)
	if err != nil {
		return Version{}, fmt.Errorf("%q is not a version such as 1.34.3", text)
	}
	return Version{parsed.Major(), parsed.Minor(), parsed.Patch()}, nil
}

func (v Version) String() string { return fmt.Sprintf("%d.%d.%d", v.Major, v.Minor, v.Patch) }

// Tag is the version as images and kubeadm write it.
func (v Version) Tag() string { return "v" + v.String() }

// Line is the version without its patch number, such as "1.34".
func (v Version) Line() string { return fmt.Sprintf("%d.%d", v.Major, v.Minor) }

// AtLeast reports whether v is of that release line or a later one.
func (v Version) AtLeast(major, minor uint) bool {
	return v.Major > major || v.Major == major && v.Minor >= minor
}

// Compare orders versions as cmp.Compare does.
func (v Version) Compare(other Version) int {
	return cmp.Or(cmp.Compare(v.Major, other.Major), cmp.Compare(v.Minor, other.Minor), cmp.Compare(v.Patch, other.Patch))
}

// IsNewer reports whether both texts are versions, and the first is the later one.
func IsNewer(first, second string) bool {
	a, firstErr := ParseVersion(first)
	b, secondErr := ParseVersion(second)
	return firstErr == nil && secondErr == nil && a.Compare(b) > 0
}
