#include "recording.h"

#include <stdlib.h>
#include <string.h>

#include "profiled.h"
#include "suite.h"

static const char names[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

static uint32_t id_of(char name)
{
    return FUNCTION_ID_FIRST + (uint32_t)(strchr(names, name) - names);
}

/* Check's own assertions make a system call even when they hold, which is too slow here. */
static void decode(struct recording *recording, const uint32_t *words, size_t count)
{
    if (decoder_feed(recording->decoder, words, count, count) != count)
        ck_abort_msg("a whole record was not used");
}

static void stamp(struct recording *recording, enum timing timing)
{
    const unsigned flags = timing | STAMP_HAS_CPU | (recording->has_blocked ? STAMP_BLOCKED : 0);
    uint32_t words[RECORD_STAMP_WORDS + RECORD_CPU_WORDS] = { record_word(RECORD_STAMP, flags) };
    const uint64_t cpu_ns = recording->now - recording->off_cpu_ns;
    memcpy(&words[1], &recording->now, sizeof recording->now);
    memcpy(&words[RECORD_STAMP_WORDS], &cpu_ns, sizeof cpu_ns);
    decode(recording, words, RECORD_STAMP_WORDS + RECORD_CPU_WORDS);
    recording->timing = timing;
    recording->has_blocked = false;
}

static void read_stopwatch(struct recording *recording)
{
    if (recording->timing == TIMING_STOPWATCH)
        stamp(recording, TIMING_STOPWATCH);
}

void recording_put(struct recording *recording, enum record_kind kind, uint32_t operand)
{
    read_stopwatch(recording);
    const uint32_t word = kind == RECORD_CALL ? record_call(operand, recording->position)
                                              : record_word(kind, operand);
    recording->position = 0;
    decode(recording, &word, 1);
}

void recording_send(struct recording *recording, const void *fixed, size_t size, const char *rest)
{
    const size_t length = size + strlen(rest);
    uint32_t words[256] = { record_word(RECORD_MESSAGE, (uint32_t)length) };
    if (length >= sizeof words - sizeof *words)
        ck_abort_msg("the message is too long");
    stpcpy(mempcpy(&words[1], fixed, size), rest);
    decode(recording, words, record_message_words(length));
}

struct recording *recording_start(void)
{
    static struct recording recording;
    snapshot_free(recording.snapshot);
    decoder_destroy(recording.decoder);
    static struct trace trace;
    trace_free(&trace);
    trace = (struct trace){ .extras_may_change = true };
    ck_assert(trace_init(&trace, 0));
    recording = (struct recording){ .trace = &trace, .decoder = decoder_create(&trace), .now = 1 };
    ck_assert(recording.decoder);
    recording.decoder->profile->contents |= CONTENT_WAITING;
    recording_begin(&recording, 0);
    return &recording;
}

static void send_call_sites(struct recording *recording)
{
    struct {
        struct code_message message;
        struct call_site sites[RECORDING_LINES + 1];
    } all = { .message = { MESSAGE_CALL_SITES } };
    for (uint32_t i = 0; i < RECORDING_LINES; i++)
        all.sites[i] = (struct call_site){ i + 1, i + 1 };
    all.sites[RECORDING_LINES] = (struct call_site){ CALL_SITE_TAIL, RECORDING_LINES };
    recording_send(recording, &all, sizeof all, "");
}

void recording_begin(struct recording *recording, unsigned extras)
{
    if (recording->decoder->state) {
        read_stopwatch(recording);
        const uint32_t end[RECORD_STATUS_WORDS] = { record_word(RECORD_END, recording->state) };
        decode(recording, end, RECORD_STATUS_WORDS);
    }
    recording->timing = TIMING_UNSEEN;
    recording_put(recording, RECORD_BEGIN, extras);
    const struct state_message state = { MESSAGE_STATE, ++recording->state, VM_LUA_5_4 };
    recording_send(recording, &state, sizeof state, "Lua 5.4.4");
    decode(recording, (const uint32_t[]){ record_word(RECORD_SWITCH, state.number), 0 },
           RECORD_SWITCH_WORDS);
    const struct source_message source = { MESSAGE_SOURCE, .name_length = sizeof "=made-up" - 1 };
    recording_send(recording, &source, sizeof source, "=made-up");
    for (const char *name = names; *name; name++) {
        const struct function_message function = {
            .type = MESSAGE_FUNCTION,
            .id = id_of(*name),
            .source = *name >= 'a' ? SOURCE_ID_C + 1 : SOURCE_ID_C,
            .line = id_of(*name),
            .name_origin = NAME_FINAL,
            .version = VM_LUA_5_4,
            .key = id_of(*name),
        };
        recording_send(recording, &function, sizeof function, (char[]){ *name, '\0' });
        if (*name >= 'a')
            send_call_sites(recording);
    }
    recording_play(recording, "{1 W");
}

static void play_word(struct recording *recording, const char *word)
{
    static const char kinds[] = {
        [RECORD_RETURN] = '-', [RECORD_CALL] = '+',    [RECORD_TAIL_CALL] = '>',
        [RECORD_ENTER] = '=',  [RECORD_UNWIND] = '!',  [RECORD_START] = '{',
        [RECORD_RESUME] = '[', [RECORD_SUSPEND] = ']',
    };
    static const char timings[] = { [TIMING_UNSEEN] = 'U',
                                    [TIMING_OVERHEAD] = 'O',
                                    [TIMING_STOPWATCH] = 'W',
                                    [TIMING_TICKS] = 'T' };

    const char *found;
    if ((found = memchr(kinds, word[0], sizeof kinds))) {
        const uint32_t number = word[1] == ' ' ? 0 : (uint32_t)strtoul(word + 1, NULL, 10);
        recording_put(recording, (enum record_kind)(found - kinds),
                      word[1] >= 'A' ? id_of(word[1]) : number);
    } else if ((found = memchr(timings, word[0], sizeof timings))) {
        stamp(recording, (enum timing)(found - timings));
    } else if (strchr(".,z", word[0])) {
        decoder_tick(recording->decoder, recording->now, &(struct gc_status){ 0 });
        if (word[0] != '.')
            decoder_settle(recording->decoder, (struct cpu_reading){ READING_NONE, 0 });
        recording->decoder->attribution.idle = word[0] == 'z';
    } else if (strchr("_~^", word[0])) {
        const uint64_t ns = strtoull(word + 1, NULL, 10);
        recording->now += ns;
        recording->off_cpu_ns += ns;
        recording->has_blocked |= word[0] == '_';
        recording->decoder->attribution.off_cpu.delay.fresh += word[0] == '~' ? ns * COST_SCALE : 0;
    } else if (word[0] == '@') {
        recording->position = (uint32_t)strtoul(word + 1, NULL, 10);
    } else if (word[0] == 'R') {
        read_stopwatch(recording);
        trace_reset(recording->trace, recording->now);
    } else {
        recording->now += strtoull(word, NULL, 10);
    }
}

void recording_play(struct recording *recording, const char *words)
{
    while (*words) {
        play_word(recording, words);
        words += strcspn(words, " ");
        words += strspn(words, " ");
    }
}

const struct snapshot *recording_snapshot(struct recording *recording, bool begin_lap)
{
    if (recording->timing == TIMING_STOPWATCH)
        decoder_tick(recording->decoder, recording->now, &(struct gc_status){ 0 });
    decoder_settle(recording->decoder, (struct cpu_reading){ READING_NONE, 0 });
    snapshot_free(recording->snapshot);
    decoder_update_track(recording->decoder, false);
    recording->trace->profile.run.is_running = true;
    recording->snapshot = profile_snapshot(&recording->trace->profile, begin_lap);
    assert_sound(recording->snapshot);
    return recording->snapshot;
}
