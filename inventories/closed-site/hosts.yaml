# A site with no internet, and its platform in addons/.
all:
  hosts:
    cp1: {ansible_host: 192.0.2.11}
    cp2: {ansible_host: 192.0.2.12}
    cp3: {ansible_host: 192.0.2.13}
    worker1: {ansible_host: 192.0.2.21}
    worker2: {ansible_host: 192.0.2.22}
  children:
    kube_control_plane:
      hosts:
        cp1:
        cp2:
        cp3:
    kube_node:
      hosts:
        worker1:
        worker2:
    etcd:
      children:
        kube_control_plane:
