package spec

import (
	"cmp"
	"slices"
	"strings"
)

// Images are the container images that every cluster needs.
type Images struct {
	// Kube stands for the images that kubeadm names itself. Its Repo is their common parent path.
	Kube                 Image
	Pause, CoreDNS, Etcd Image
	// Extra are the site's own, which go into bundles.
	Extra []Image
	// Addons are those of the add-ons, where nodes cannot pull them.
	Addons []Image
}

// KubeRole is the Role of Kubernetes' own images.
const KubeRole = "kubeadm"

// Image is a reference in kubespray's two parts. The tag may end in @ and a digest.
type Image struct {
	Repo, Tag string
	// Role is the prefix of the image's variables, as in ROLE_image_repo. It is "" for an image of the site's own.
	Role string `json:"-"`
	// MovedTo is the repository that the inventory now names, if the cluster still knows the image by an older name.
	MovedTo string `json:"-"`
}

// SplitImage parts a name at its tag, and keeps the rest as it is written. It is the zero value for a name with no tag.
// The last colon before any digest counts, since a registry's port has one too.
func SplitImage(name string) Image {
	tagged, _, _ := strings.Cut(name, "@")
	colon := strings.LastIndex(tagged, ":")
	if colon <= strings.LastIndex(tagged, "/") {
		return Image{}
	}
	return Image{Repo: name[:colon], Tag: name[colon+1:]}
}

func (i Image) String() string { return i.Repo + ":" + i.Tag }

// Source is the image as it is fetched.
func (i Image) Source() Image {
	return Image{Repo: cmp.Or(i.MovedTo, i.Repo), Tag: i.Tag, Role: i.Role}
}

// Split parts the repository into what kubeadm calls imageRepository and the last path element.
func (i Image) Split() (parent, name string) {
	cut := strings.LastIndex(i.Repo, "/")
	return i.Repo[:max(cut, 0)], i.Repo[cut+1:]
}

// KubeImage is the image of a Kubernetes component.
func (c *Cluster) KubeImage(component string) Image {
	image := Image{Repo: c.Images.Kube.Repo + "/" + component, Tag: c.Version.Tag(), Role: KubeRole}
	if c.Images.Kube.MovedTo != "" {
		image.MovedTo = c.Images.Kube.MovedTo + "/" + component
	}
	return image
}

// ImagesOf lists what a node has to hold. CoreDNS is on every node because the network check runs it.
// A node that cannot pull also holds all that may be scheduled there.
func (c *Cluster) ImagesOf(node *Node) []Image {
	return c.images(node.ControlPlane, c.Delivery != Pulled)
}

func (c *Cluster) images(controlPlane, roaming bool) []Image {
	images := []Image{c.Images.Pause, c.Images.CoreDNS}
	if !c.KubeProxy.Removed {
		images = append(images, c.KubeImage("kube-proxy"))
	}
	if controlPlane {
		images = append(images, c.KubeImage(APIServer), c.KubeImage(ControllerManager), c.KubeImage(Scheduler))
	}
	if controlPlane && !c.Etcd.OnHost {
		images = append(images, c.Images.Etcd)
	}
	if controlPlane && c.API.VIP != nil {
		images = append(images, c.API.VIP.Image)
	}
	if !controlPlane && c.API.Proxy != nil {
		images = append(images, c.API.Proxy.Image)
	}
	if c.DNS.Cache != nil {
		images = append(images, c.DNS.Cache.Image)
	}
	if images = append(images, c.Network.Agents...); !roaming {
		return images
	}
	if c.DNS.Autoscaler != nil {
		images = append(images, c.DNS.Autoscaler.Image)
	}
	return slices.Concat(images, c.Network.Controllers, c.Images.Extra, c.Images.Addons)
}

// AllImages are those of any node, each once.
func (c *Cluster) AllImages() []Image {
	images := c.images(true, true)
	if c.API.Proxy != nil {
		images = append(images, c.API.Proxy.Image)
	}
	return images
}

// ImageNames gives, by role, the names that the cluster knows its images by.
func (c *Cluster) ImageNames() map[string]string {
	names := map[string]string{}
	for _, image := range c.AllImages() {
		names[image.Role] = image.String()
	}
	names[KubeRole] = c.Images.Kube.String()
	delete(names, "")
	delete(names, AddonRole)
	return names
}
