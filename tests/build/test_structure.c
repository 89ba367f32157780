/* .ci/structure finds each kind of offence, and passes what only looks like one. */
#include <string.h>

#include "base/array.h"
#include "support/readers.h"
#include "support/suite.h"

#define STRUCTURE SOURCE_DIR "/.ci/structure"

static const struct {
    const char *path, *text, *printed;
} examples[] = {
    { "ui/b.c",
      "#include \"b.h\"\n/* prctl(1) */ // OP_CALL\n"
      "char q = '\"', *s = \"see /proc \\\" syscall(\";\n"
      "void f(struct vm_frame *frame) { t->clone(frame, 1 / 2); }\n",
      "" },
    { "ui/b.c", "\n#include \"a.h\"\n", "src/ui/b.c:2: include cycle: ui/a -> ui/b -> ui/a\n" },
    { "os/c.c", "#include \"ui/b.h\"\n",
      "src/os/c.c:1: os/ includes ui/b.h, from a later folder\n" },
    { "new/c.c", "", "src/new/c.c:1: new has no place in the order of folders\n" },
    { "ui/c.c", "struct b {};", "src/ui/c.c:1: struct b is also defined in src/ui/b.h\n" },
    { "ui/c.c", "#include <linux/futex.h>\nf(\"/proc/self\");\nprctl(1);\nprctl(2);\n",
      "src/ui/c.c:1: <linux/futex.h> belongs in src/os/\n"
      "src/ui/c.c:3: prctl belongs in src/os/\n"
      "src/ui/c.c:2: a path in /proc belongs in src/os/\n" },
    { "os/c.c", "#include <linux/futex.h>\nf(\"/proc/self\");\nprctl(1);\n", "" },
    { "ui/c.c",
      "f(struct vm_frame *frame)\n{\n g(frame->top, OP_CALL, sizeof(struct vm_frame));\n}",
      "src/ui/c.c:3: OP_CALL belongs in src/vm/\n"
      "src/ui/c.c:3: sizeof struct vm_frame belongs in src/vm/\n"
      "src/ui/c.c:3: the use of a member of struct vm_frame belongs in src/vm/\n" },
    { "vm/c.c", "f(struct vm_frame *frame)\n{\n g(frame->top, OP_CALL);\n}", "" },
};

START_TEST(offences_are_printed)
{
    skip_unless(exists(STRUCTURE), "needs .ci/, which a tarball lacks");
    output_of("mkdir src && cd src && mkdir new os ui vm");
    write_file("src/vm/layout.h", "struct vm_frame { void *top; };\n");
    write_file("src/vm/opcodes.h", "enum vm_opcode { OP_CALL = 68 };\n");
    write_file("src/ui/a.h", "#include \"b.h\"\n#include \"vm/layout.h\"\n");
    write_file("src/ui/b.h", "struct b {};\n");
    write_file(text_of("src/%s", examples[_i].path), examples[_i].text);

    const struct outcome outcome = run_command("$LUA '" STRUCTURE "' src");
    ck_assert_str_eq(outcome.err, "");
    ck_assert_str_eq(outcome.out, examples[_i].printed);
    ck_assert_int_eq(outcome.status, *examples[_i].printed != '\0');
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, offences_are_printed, 0, ARRAY_LENGTH(examples));
}
