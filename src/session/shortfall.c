#include "session/shortfall.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "sample/access.h"

/* It evaluates to true, so that a function that has found a shortfall can return it. */
#define say(message, ...) (error_describe(message, EXIT_LUATOP_FAILED, __VA_ARGS__), true)

#define IF_IT_LASTS "if it runs for some hundredths of a second"

enum {
    PHRASE_SIZE = CHANNEL_TEXT_SIZE + TRACK_COMMAND_SIZE
};

const char *shortfall_failure_text(int reason)
{
    return reason == EAGAIN ? "no memory for a thread, or too many processes" : strerror(reason);
}

static bool describe_sampling(const struct shortfall_facts *facts, struct error *message)
{
    const struct sampler_coverage *coverage = &facts->coverage;
    if (coverage->has_seen_lua_code || facts->may_have_run)
        return false;
    if (*coverage->unreadable || facts->has_discarded_many)
        return !access_refuse_lua(*coverage->unreadable ? coverage->unreadable : facts->command,
                                  coverage->unreadable_kind, message);
    return say(message, "no sample found the command running Lua");
}

struct tracing_options {
    char names[sizeof "--mode opcodes and --memory"];
};

/* The given options that ask for what only the collector can give. */
static struct tracing_options name_options(const struct settings *settings)
{
    struct tracing_options options;
    snprintf(options.names, sizeof options.names, "%s%s%s%s", settings->mode_given ? "--mode " : "",
             settings->mode_given ? track_mode_name(settings_contents(settings)) : "",
             settings->mode_given && settings->memory ? " and " : "",
             settings->memory ? "--memory" : "");
    return options;
}

bool shortfall_refuse_luajit(const struct settings *settings, const char *command,
                             struct error *error)
{
    return error_set(error,
                     "cannot profile %s%s with %s; use only --mode sample or only --mode calls",
                     *command ? "the LuaJIT in " : "LuaJIT", command, name_options(settings).names);
}

/* What sampling can do for Lua that the collector did not reach. */
enum prospect {
    PROSPECT_GOOD,  /* a sample of it has been read */
    PROSPECT_BRIEF, /* it ran too little for any */
    PROSPECT_FORBIDDEN,
};

/* For Lua that is in the profile neither as calls nor as samples. */
static bool describe_unsampled(const struct shortfall_facts *facts, const char *lua,
                               enum prospect prospect, struct error *message)
{
    const struct tracing_options options = name_options(facts->settings);
    const bool may_sample = settings_sample_the_rest(facts->settings);
    if (prospect == PROSPECT_FORBIDDEN)
        return say(message, "cannot trace %s, and luatop has no permission to sample it; %s%s%s",
                   lua, access_remedy_for_child(), may_sample ? "" : "; then leave out ",
                   options.names);
    if (!facts->has_sampler)
        return say(message, "cannot trace %s, and cannot sample without /proc and a thread", lua);
    if (may_sample)
        return say(message, "cannot trace %s, and no sample found it running", lua);
    return say(message, "cannot trace %s; leave out %s to sample it%s", lua, options.names,
               prospect == PROSPECT_GOOD ? "" : ", " IF_IT_LASTS);
}

static bool describe_unreached(const struct shortfall_facts *facts, struct error *message)
{
    const struct sampler_coverage *coverage = &facts->coverage;
    const struct unreached *unreached = facts->unreached;
    const struct unreached_report *report = &unreached->first_missed;
    char lua[PHRASE_SIZE];
    if (*unreached->luajit && !settings_sample_luajit(facts->settings))
        return !shortfall_refuse_luajit(facts->settings, unreached->luajit, message);
    /* With --exec, the interpreter that gave a reason may be another than the one counted. */
    if (unreached->has_missed_interpreter ||
        (*coverage->counted && *unreached->no_collector && !facts->settings->exec)) {
        snprintf(lua, sizeof lua, "an interpreter that cannot load luatop's collector (%s)",
                 unreached->no_collector);
        const enum prospect unseen =
            coverage->has_met_forbidden ? PROSPECT_FORBIDDEN : PROSPECT_BRIEF;
        return describe_unsampled(facts, lua, *coverage->counted ? PROSPECT_GOOD : unseen, message);
    }
    if (*coverage->counted) {
        snprintf(lua, sizeof lua, "the Lua in %s", coverage->counted);
        return describe_unsampled(facts, lua, PROSPECT_GOOD, message);
    }
    if (*coverage->unreadable)
        return !access_refuse_lua(coverage->unreadable, coverage->unreadable_kind, message);
    if (*report->text)
        return say(message, "%s%s%s", report->command, *report->command ? ": " : "", report->text);
    snprintf(lua, sizeof lua, "the Lua in %s", *report->command ? report->command : "a process");
    return report->notice &&
           describe_unsampled(facts, lua,
                              report->is_forbidden ? PROSPECT_FORBIDDEN : PROSPECT_BRIEF, message);
}

static bool describe_tracing(const struct shortfall_facts *facts, struct error *message)
{
    const struct sampler_coverage *coverage = &facts->coverage;
    if (describe_unreached(facts, message))
        return true;
    if (facts->has_traced || coverage->has_seen_script || facts->may_have_run)
        return false;
    if (facts->was_reached)
        return say(message, "nothing was profiled: out of memory or descriptors");
    const char *finding = facts->settings->exec
                              ? "the command ran no Lua that luatop could see"
                              : "nothing was profiled: the interpreter ignored LUA_INIT";
    if (coverage->has_met_forbidden)
        return say(message, "%s, and luatop has no permission to sample; %s", finding,
                   access_remedy_for_child());
    return say(message, "%s%s", finding,
               facts->has_sampler ? "; Lua that cannot be traced is found only " IF_IT_LASTS : "");
}

bool shortfall_describe(const struct shortfall_facts *facts, struct error *message)
{
    const struct sampler_coverage *coverage = &facts->coverage;
    if (coverage->thread_failure)
        return say(message, "could not sample %s: %s",
                   coverage->has_seen_lua_code ? "every thread" : "the process",
                   shortfall_failure_text(coverage->thread_failure));
    return facts->settings->mode == MODE_SAMPLE ? describe_sampling(facts, message)
                                                : describe_tracing(facts, message);
}
