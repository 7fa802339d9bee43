# deploy/portable fills the build root, and defines the version and the release.
%global _binary_payload w6.gzdio
%global _build_id_links none
%global __os_install_post %{nil}

Name: spillway
Version: %{spillway_version}
Release: %{spillway_release}
Summary: Bridge between a compute marketplace and a Slurm site
License: See THIRD-PARTY for the libraries that it contains
Requires: systemd, tzdata

%description
The site's daemon, a standalone ledger, and the command line for operators,
tenants and finance. Run spillway-build-worker once, and after each upgrade of
this package or of Slurm.

%post
systemd-sysusers spillway.conf
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload
    systemctl try-restart spillway-ledger.service || :
fi
# The daemon that runs now keeps the worker of its own release until then.
echo "spillway: on a site, run spillway-build-worker, and then start or restart spillwayd"

# The keys, the journal and the books stay: they are the evidence for money.
%preun
if [ "$1" = 0 ]; then
    [ ! -d /run/systemd/system ] || systemctl disable --now spillwayd.service spillway-ledger.service
    rm -f /usr/bin/spillway-worker
fi

%files
%defattr(-,root,root,-)
/usr/bin/*
/usr/lib/spillway
/usr/lib/systemd/system/*
/usr/lib/sysusers.d/*
/usr/share/bash-completion/completions/*
/usr/share/spillway
%doc /usr/share/doc/spillway
%doc /usr/share/man/man?/*
