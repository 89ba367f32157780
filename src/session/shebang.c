#include "session/shebang.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define COMPILED_LUA "\x1bLua" /* then the version, as in 0x51 */
#define COMPILED_LUAJIT "\x1bLJ"

/* env -S takes quotes away, and a file from Windows has a carriage return after the last word. */
#define SEPARATORS " \t\r\n\"'"

/* NULL unless the text starts with the prefix. */
static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static bool has_name_of_lua(const char *path)
{
    const char *name = basename(path), *rest = after(name, "lua");
    return after(name, SHEBANG_LUAJIT) || strcmp(name, SHEBANG_ANY_LUA) == 0 ||
           (rest && !rest[strspn(rest, "-.0123456789")]);
}

int shebang_version_in_name(const char *lua)
{
    const char *rest = after(basename(lua), "lua");
    rest = rest ? after(rest + (*rest == '-'), "5") : NULL;
    if (!rest)
        return 0;
    rest += *rest == '.';
    return *rest >= '1' && *rest <= '9' ? *rest - '0' : 0;
}

/* The line without a byte-order mark, or NULL. */
static char *read_first_line(const char *script, char line[PATH_MAX])
{
    struct stat status;
    if (strcmp(script, "-") == 0 || stat(script, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    FILE *file = fopen(script, "re");
    if (!file)
        return NULL;
    const bool has_line = fgets(line, PATH_MAX, file) != NULL;
    fclose(file);
    if (!has_line)
        return NULL;
    return line + (after(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
}

/* Passes over env's own options and its assignments. The command may be joined to the option -S. */
static const char *lua_among_arguments_of_env(char **rest)
{
    for (const char *word; (word = strtok_r(NULL, SEPARATORS, rest));) {
        const char *joined = after(word, "-S") ? after(word, "-S") : after(word, "--split-string=");
        word = joined ? joined : word;
        if (!strchr(word, '=') && has_name_of_lua(word))
            return word;
    }
    return NULL;
}

bool shebang_find_lua(const char *script, char lua[PATH_MAX])
{
    char line[PATH_MAX], *rest;
    char *first = read_first_line(script, line);
    if (!first)
        return false;
    const char *version = after(first, COMPILED_LUA);
    if (version && *version >> 4 == 5) {
        snprintf(lua, PATH_MAX, "lua5.%d", *version & 0xF);
        return true;
    }
    if (after(first, COMPILED_LUAJIT)) {
        snprintf(lua, PATH_MAX, SHEBANG_LUAJIT);
        return true;
    }
    const char *word =
        after(first, "#!") ? strtok_r(first + strlen("#!"), SEPARATORS, &rest) : NULL;
    if (word && strcmp(basename(word), "env") == 0)
        word = lua_among_arguments_of_env(&rest);
    if (!word || !has_name_of_lua(word))
        return false;
    snprintf(lua, PATH_MAX, "%s", word);
    return true;
}
