/*
 * Setting up never removes a package. The real apt runs in simulation, on a made-up system in the
 * test's folder: `server` is installed there, and luajit conflicts with it.
 */
#include <string.h>

#include "support/readers.h"
#include "support/suite.h"

SUITE_NEEDS("apt", "command -v apt-get")

#define PACKAGE_FIELDS "Version: 1\nArchitecture: all\nMaintainer: nobody\nDescription: none\n"
#define ON_THAT_SYSTEM                                              \
    "unset LUATOP_CONFLICTING_PACKAGES CONFIGURE_FLAGS MAKEFLAGS; " \
    "export PATH=$PWD/bin APT_CONFIG=$PWD/apt.conf DPKG_ADMINDIR=$PWD/dpkg; "

static void make_system(void)
{
    output_of("mkdir -p bin dpkg repository root/etc/apt root/var/lib/apt/lists/partial "
              "root/var/cache/apt/archives/partial");
    write_file("apt.conf", text_of("Dir \"%1$s/root/\"; Dir::State::status \"%1$s/dpkg/status\";\n"
                                   "APT::Get::Simulate \"true\"; APT::Sandbox::User \"root\";\n",
                                   output_of("printf %%s \"$PWD\"")));
    write_file("dpkg/status", "Package: server\nStatus: install ok installed\n" PACKAGE_FIELDS);
    output_of("for name in $(awk '$1 == \"need\" { print $2 }' \"$SOURCE/quickstart\"); do "
              "  echo \"Package: $name\"; [ $name != luajit ] || echo 'Conflicts: server'; "
              "  echo '" PACKAGE_FIELDS "Filename: none.deb\nSize: 1\n'; "
              "done >repository/Packages; "
              "echo \"deb [trusted=yes] file:$PWD/repository ./\" >root/etc/apt/sources.list");

    /* It has this machine's programs but for luajit and zsh, and a sudo that grants nothing. */
    output_of("ln -s /usr/bin/* bin/ && rm -f bin/luajit bin/zsh bin/sudo");
    write_file("bin/sudo", "#!/bin/sh\nexec \"$@\"\n");
    output_of("chmod +x bin/sudo");
}

START_TEST(quickstart_leaves_out_what_conflicts_and_runs_the_tests)
{
    make_system();
    write_file("configure", "#!/bin/sh\ncp ../Makefile.in Makefile\n");
    write_file("Makefile.in",
               "all:\ncheck:\n\t@echo \"without$$LUATOP_CONFLICTING_PACKAGES.\"\n"
               "\t@printf '# PASS:  3\\n# SKIP:  2\\n# FAIL:  0\\n' >test-suite.log\n");
    output_of("chmod +x configure; cp \"$SOURCE/quickstart\" .");

    const struct outcome outcome = run_command(ON_THAT_SYSTEM "./quickstart check");
    ck_assert_msg(outcome.status == 0 && !strstr(outcome.err, "Remv"), "%.1500s", outcome.err);
    assert_contains(outcome.err, "leaving out luajit");
    assert_contains(outcome.err, "Inst zsh");
    assert_contains(outcome.out, "without luajit.\n");
    assert_contains(outcome.out, "\n3 passed, 0 failed, 2 skipped\n");
}
END_TEST

START_TEST(ci_refuses_what_conflicts)
{
    skip_unless(exists(SOURCE_DIR "/.ci"), "needs .ci/, which a tarball lacks");
    make_system();
    struct outcome outcome = run_command(ON_THAT_SYSTEM "\"$SOURCE/.ci/install\" zsh luajit");
    ck_assert_int_eq(outcome.status, 3);
    ck_assert_str_eq(outcome.out, "");

    outcome = run_command(ON_THAT_SYSTEM "\"$SOURCE/.ci/install\" server zsh");
    ck_assert_int_eq(outcome.status, 0);
    assert_contains(outcome.out, "Inst zsh");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, quickstart_leaves_out_what_conflicts_and_runs_the_tests);
    tcase_add_test(tests, ci_refuses_what_conflicts);
}
