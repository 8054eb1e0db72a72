# shellcheck shell=sh
# kubelet-certificate client|server: install the certificate and key on standard input, as the kubelet does when it renews them itself.
. ./lib.sh
umask 077
pki=/var/lib/kubelet/pki
file=$pki/kubelet-$1-$(date +%Y-%m-%d-%H-%M-%S).pem
take_config
grep -q 'END .*KEY' "$config"
place "$config" "$file"
ln -sfn "$file" "$pki/kubelet-$1-current.pem"
# Delete the kubelet's self-signed serving pair. The kubelet makes a new one only if it is missing.
rm -f $pki/kubelet.crt $pki/kubelet.key
sync $pki
