# shellcheck shell=sh
# denials: print what SELinux, fapolicyd or Astra's controls have denied lately.
{
  timeout 10 ausearch --input-logs -m avc,user_avc,fanotify -ts recent -i
  timeout 10 journalctl -q --since -10min -o cat _TRANSPORT=kernel + _TRANSPORT=audit + _SYSTEMD_UNIT=fapolicyd.service
} 2>/dev/null </dev/null | grep -iE 'avc: +denied|resp=deny|dec=deny|digsig|parsec.*denied' | tail -n 5 | cut -c1-300
