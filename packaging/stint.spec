# Packs the static file, so one package serves every distribution with RPM. The file prints its own notices, man pages
# and completion, so build this on the file's architecture:
#   scripts/package --static
#   rpmbuild -bb --define "_sourcedir $PWD/build" --define "_rpmdir $PWD/build" packaging/stint.spec
%ifarch aarch64
%global file_arch arm64
%else
%global file_arch %{_arch}
%endif
# It is stripped already.
%global debug_package %{nil}
%global _build_id_links none

Name:           stint
Version:        0.1.0
Release:        1
Summary:        Linux profiler that takes the place of perf
# stint's own is MIT. The rest are those of the libraries in the file.
License:        MIT AND LGPL-2.0-or-later AND LGPL-2.1-only AND LGPL-2.1-or-later AND LGPL-3.0-or-later AND GPL-3.0-or-later WITH GCC-exception-3.1 AND BSD-2-Clause AND BSD-3-Clause AND X11 AND Zlib
Source0:        stint-%{version}-%{file_arch}
AutoReq:        no
ExclusiveArch:  x86_64 aarch64
%ifarch aarch64
# annotate runs objdump there.
Recommends:     binutils
%endif

%description
stint has perf's flags, reads and writes its perf.data files, and prints the
text that its clients parse. It shows whole stacks without a rebuild, and
counts waiting as well as running. The package leaves perf itself alone.

%install
install -D -m 755 %{SOURCE0} %{buildroot}%{_bindir}/stint
cd %{buildroot}
stint=.%{_bindir}/stint
mkdir -p .%{_mandir}/man1 .%{_datadir}/licenses/stint .%{_datadir}/bash-completion/completions \
  .%{_datadir}/zsh/site-functions
$stint version --notices >.%{_datadir}/licenses/stint/NOTICES
$stint help --format bash >.%{_datadir}/bash-completion/completions/stint
$stint help --format zsh >.%{_datadir}/zsh/site-functions/_stint
$stint help --format man >.%{_mandir}/man1/stint.1
for command in $($stint --list-cmds); do
  $stint help --format man $command >.%{_mandir}/man1/stint-$command.1
done

%files
%license %{_datadir}/licenses/stint
%{_bindir}/stint
%{_mandir}/man1/stint*.1*
%{_datadir}/bash-completion/completions/stint
%{_datadir}/zsh/site-functions/_stint
