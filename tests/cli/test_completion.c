/* Completion, in real shells. It must offer every option, column, format and mode. */
#include <string.h>

#include "base/array.h"
#include "cli/options.h"
#include "support/readers.h"
#include "support/suite.h"
#include "support/tmux.h"

static const char *const shells[] = {
    "PS1='ready> ' bash --rcfile bashrc",
    "ZDOTDIR=. zsh -d",
};

static void open_shell(int shell)
{
    if (strstr(shells[shell], "zsh"))
        test_needs("zsh", "command -v zsh");
    write_file("bashrc", "HISTFILE= PS1='ready> '; . \"$SOURCE/completion/bash/luatop\"\n"
                         "bind 'set show-all-if-ambiguous on'\n");
    write_file(".zshrc", "fpath=(\"$SOURCE/completion/zsh\" $fpath); PS1='ready> '; bindkey -e\n"
                         "autoload -U compinit; compinit -u -D; unsetopt list_ambiguous\n");
    output_of("touch 'my job.lua' my.txt old.luatop old.txt; mkdir bin; "
              "cp /bin/true bin/uncommon-command");
    tmux_open(200, 50);
    tmux_enter(text_of("PATH=$PWD/bin:$PATH %s", shells[shell]));
    tmux_expect("^ready>$");
}

static void complete(const char *line)
{
    tmux_press("C-u C-l");
    tmux_expect("\\`ready>\n*\\'");
    tmux_ask("send-keys -l -- '%s' \\; send-keys Tab", line);
}

static void expect_offer(const char *word)
{
    tmux_expect(text_of("(^| )%s( |=|$)", word));
}

START_TEST(it_offers_every_option_column_format_and_mode)
{
    open_shell(_i);
    complete("luatop --");
    for (const struct option_spec *spec = option_specs; spec->name; spec++)
        expect_offer(text_of("--%s", spec->name));
    complete("luatop --sort ");
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        expect_offer(columns[i].name);
    complete("luatop -f ");
    for (const struct format *format = formats; format->name; format++)
        tmux_expect(text_of("(^|  )%s( |$)", format->name));

    complete("luatop --mode ");
    char *modes = strstr(run_command("$LUATOP --mode none").err, "choose from ");
    ck_assert(modes);
    for (char *mode = strtok(modes + strlen("choose from "), ", \n"); mode;
         mode = strtok(NULL, ", \n"))
        expect_offer(mode);
}
END_TEST

/* Were an option's value taken for the script, no option would be offered after it. */
START_TEST(it_knows_which_options_take_a_value)
{
    open_shell(_i);
    for (const struct option_spec *spec = option_specs; spec->name; spec++) {
        if (strcmp(spec->name, "help") == 0 || strcmp(spec->name, "version") == 0)
            continue;
        const char *value = spec->argument ? " 1" : "";
        const bool is_rows = strcmp(spec->name, "rows") == 0;
        const char *next = is_rows ? "--dela" : "--row", *whole = is_rows ? "--delay" : "--rows";
        complete(text_of("luatop --%s%s %s", spec->name, value, next));
        tmux_expect(text_of("^ready> .*%s=?$", whole));
        if (spec->letter) {
            complete(text_of("luatop -%c%s %s", spec->letter, value, next));
            tmux_expect(text_of("^ready> .*%s=?$", whole));
        }
    }
}
END_TEST

START_TEST(it_completes_values_scripts_and_commands)
{
    static const char *const lines[][2] = {
        { "luatop my", "my\\\\ job.lua" },
        { "luatop --mode=op", "=opcodes" },
        { "luatop -bm li", " lines" },
        { "luatop --mode=lines -n 5 my", "my\\\\ job.lua" },
        { "luatop --read old", "old.luatop" },
        { "luatop -o old.t", "old.txt" },
        { "luatop -b --exec uncommon-c", "uncommon-command" },
        { "luatop job.lua --sort my.", "my.txt" },
    };
    open_shell(_i);
    for (size_t i = 0; i < ARRAY_LENGTH(lines); i++) {
        complete(lines[i][0]);
        tmux_expect(text_of("^ready> luatop.*%s$", lines[i][1]));
    }
}
END_TEST

void add_tests(TCase *tests)
{
    const int count = ARRAY_LENGTH(shells);
    tcase_add_loop_test(tests, it_offers_every_option_column_format_and_mode, 0, count);
    tcase_add_loop_test(tests, it_knows_which_options_take_a_value, 0, count);
    tcase_add_loop_test(tests, it_completes_values_scripts_and_commands, 0, count);
}
