
func TestBadSysctlStopsAtTheFirstNode(t *testing.T) {
	w := running(t, 1, 2, "")
	w.configure("additional_sysctl: [{name: net.ipv4.conf.all.rp_filter, value: 1}]")
	same(t, "changed", labels(rehearse(t, w.plan(), "cp1 check"), changing), []string{"cp1 sysctls"})
}
