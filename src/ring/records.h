/*
 * records.h - what the collector tells the profile.
 *
 * A record starts with one 32-bit word: its kind in the low bits, an operand in the rest. A call is
 * the commonest and needs the most room, so its kind takes only the lowest bit. Records carry no
 * time. Time comes from stamps, and from the reader noting how far the writer had got at each of
 * its own ticks.
 */
#ifndef LUATOP_RING_RECORDS_H
#define LUATOP_RING_RECORDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "os/source_file.h"
#include "vm/instruction.h"
#include "vm/naming.h"

enum record_kind {
    RECORD_RETURN = 1, /* the top frame ends, with its chain of tail calls */
    RECORD_CALL,       /* operand: function; see record_call */
    RECORD_TAIL_CALL,  /* operand: function; the top frame's chain grows */
    RECORD_ENTER,      /* operand: function; a frame whose call was not seen, so not counted */
    RECORD_UNWIND,     /* operand: how many frames an error ended */
    RECORD_START,      /* operand: thread; it runs, with no frames, beneath the top frame */
    RECORD_RESUME,     /* operand: thread; likewise, with the frames that it had */
    RECORD_SUSPEND,    /* the running thread stops, and the one beneath it runs */
    RECORD_STAMP,      /* operand: enum timing and stamp_flag; then a 64-bit clock reading */
    RECORD_MESSAGE,    /* operand: length in bytes; then a message, padded to whole words */
    RECORD_STEP,     /* operand: the index of the top function's instruction that is about to run */
    RECORD_FALLBACK, /* the call just made was of a metamethod */
    RECORD_ALLOCATE, /* a block, as record_put_block writes it; then a word of enum origin_bit */
    RECORD_FREE,     /* a block */
    RECORD_RESIZE,   /* as an allocation: what has become of the block just freed */
    RECORD_RETRACT,  /* the latest allocation was C code's own, and no part of Lua's heap */
    RECORD_BEGIN,    /* operand: enum ring_extra; the ids of functions and sources start afresh */
    RECORD_RESET,    /* the script has asked for the figures to be zeroed */
    RECORD_ZONE,     /* operand: function; it joins the top frame's chain, as by a tail call */
    RECORD_ZONE_END, /* operand: function */
    RECORD_SITE,     /* operand: for the frame just entered, a position as in record_call */
    RECORD_THREAD,   /* operand: the id of the OS thread that writes from here on */
    /* The operand of these is a state's number. The records between the first and one of the last
     * two are that state's. */
    RECORD_SWITCH, /* then a word: how many turns the state has had */
    RECORD_STATUS, /* then a struct state_status */
    RECORD_LEAVE,  /* likewise; the state's turn ends */
    RECORD_END,    /* likewise; so does the state */
    /*
     * Operand: function. On LuaJIT, a call has taken the place of a frame that an error has just
     * uncovered. If that ran Lua, it has made a tail call; if C, it has caught the error and
     * returned.
     */
    RECORD_REPLACE,
    RECORD_ABANDON, /* operand: thread; it was freed while suspended, so its frames end */
    RECORD_SWEPT,   /* the gc has ended a sweep; a block with its white and the heap's size */
};

enum {
    RECORD_KIND_BITS = 6,
    RECORD_FUNCTION_BITS = 18,
    RECORD_OPERAND_BITS = 32 - RECORD_KIND_BITS,
    RECORD_RESET_PROOF = 0x1E5E7E5, /* a reset's operand, so that a corrupt word cannot reset */
    RECORD_STAMP_WORDS = 3,
    RECORD_CPU_WORDS = 2, /* more, with STAMP_HAS_CPU */
    RECORD_BLOCK_WORDS = 3,
    RECORD_ALLOCATION_WORDS = RECORD_BLOCK_WORDS + 1,
    RECORD_SWITCH_WORDS = 2,
    RECORD_STATUS_WORDS = 5,
    RECORD_LARGEST_OPERAND = (1 << RECORD_OPERAND_BITS) - 1,
    RECORD_ADDRESS_BITS = 48,
};

_Static_assert(1 + RECORD_FUNCTION_BITS + CALL_SITE_BITS == 32, "a call fills one word");

/* `position` is the caller's, as in struct call_site; 0 if the caller is no Lua function. */
static inline uint32_t record_call(uint32_t function, uint32_t position)
{
    return position << (1 + RECORD_FUNCTION_BITS) | function << 1 | 1;
}

static inline bool record_is_call(uint32_t word)
{
    return word & 1;
}

static inline uint32_t record_callee(uint32_t word)
{
    return word >> 1 & ((1U << RECORD_FUNCTION_BITS) - 1);
}

static inline uint32_t record_call_position(uint32_t word)
{
    return word >> (1 + RECORD_FUNCTION_BITS);
}

static inline uint32_t record_word(enum record_kind kind, uint32_t operand)
{
    return kind == RECORD_CALL ? record_call(operand, 0)
                               : operand << RECORD_KIND_BITS | (uint32_t)kind << 1;
}

/* These two are for any record but a call. */

static inline enum record_kind record_kind(uint32_t word)
{
    return (enum record_kind)((word & ((1U << RECORD_KIND_BITS) - 1)) >> 1);
}

static inline uint32_t record_operand(uint32_t word)
{
    return word >> RECORD_KIND_BITS;
}

/* This one is for any record. */
static inline bool record_is_step(uint32_t word)
{
    return (word & ((1U << RECORD_KIND_BITS) - 1)) == record_word(RECORD_STEP, 0);
}

static inline size_t record_message_words(size_t length)
{
    return 1 + (length + sizeof(uint32_t) - 1) / sizeof(uint32_t);
}

struct state_status {
    uint64_t heap_bytes;
    uint64_t gc_cycles; /* that were collected, since the state began */
};

struct block {
    uint64_t address, size;
};

/* Where and when a block was allocated. */
enum origin_bit {
    ORIGIN_PLACE_MASK = (1 << 29) - 1, /* a position in the top function, as in record_call, or 0 */
    ORIGIN_IS_LINE = 1 << 29,          /* the place is a line instead */
    ORIGIN_WHITE = 1 << 30,            /* vm_white */
};

/* The operand holds the low bits of the size, and the rest of it lies above the address. */
static inline void record_put_block(uint32_t words[RECORD_BLOCK_WORDS], enum record_kind kind,
                                    struct block block)
{
    const uint64_t rest = (block.address & ((UINT64_C(1) << RECORD_ADDRESS_BITS) - 1)) |
                          block.size >> RECORD_OPERAND_BITS << RECORD_ADDRESS_BITS;
    words[0] = record_word(kind, (uint32_t)block.size);
    memcpy(&words[1], &rest, sizeof rest);
}

static inline struct block record_get_block(const uint32_t words[RECORD_BLOCK_WORDS])
{
    uint64_t rest;
    memcpy(&rest, &words[1], sizeof rest);
    return (struct block){ rest & ((UINT64_C(1) << RECORD_ADDRESS_BITS) - 1),
                           rest >> RECORD_ADDRESS_BITS << RECORD_OPERAND_BITS |
                               record_operand(words[0]) };
}

/* Who is charged for the time from one stamp to the next. */
enum timing {
    TIMING_UNSEEN,    /* nobody's: collection is off */
    TIMING_OVERHEAD,  /* luatop's */
    TIMING_STOPWATCH, /* the top function's; the next event comes with a stamp */
    TIMING_TICKS,     /* shared among the functions that are on top at the reader's ticks */
};

/* These describe the time up to a stamp, whereas its timing is of the time that follows. */
enum stamp_flag {
    STAMP_TIMING_MASK = 3,
    STAMP_GC_RAN = 1 << 2,  /* the gc has finished a step since the stamp before */
    STAMP_HAS_CPU = 1 << 3, /* the OS thread's CPU clock follows, as 64 bits of nanoseconds */
    STAMP_BLOCKED = 1 << 4, /* the thread has blocked since that clock was last read */
    STAMP_FLAGS_END = 1 << 5,
};

/*
 * A function has one id in a whole process, and is announced in each ring before its first use
 * there. Sources are numbered in the order of their messages in one ring, and a state's threads in
 * the order of their first start. Source 0 is C, thread 0 is the host program, and the first
 * function ids are reserved.
 */
enum {
    FUNCTION_ID_NONE = 0,
    FUNCTION_ID_HIDDEN = 1, /* luatop's own functions; never in a record */
    FUNCTION_ID_EXCESS = 2, /* every function past the limit */
    FUNCTION_ID_FIRST = 3,
    FUNCTION_ID_LIMIT = 1 << RECORD_FUNCTION_BITS,
    SOURCE_ID_C = 0,
    SOURCE_ID_LIMIT = 1 << 19,
    THREAD_ID_HOST = 0,
};

enum message_type {
    MESSAGE_SOURCE = 1,
    MESSAGE_FUNCTION,
    MESSAGE_COSTS,
    MESSAGE_CODE,
    MESSAGE_CALL_SITES,
    MESSAGE_STATE,
    MESSAGE_RESIDENT,
    MESSAGE_HEAP,
};

/* A new Lua state, between turns. Followed by the name of its release of Lua. */
struct state_message {
    uint32_t type;
    uint32_t number;
    uint32_t version; /* an enum vm_version */
};

/* The process's resident memory, as the current state ends. */
struct resident_message {
    uint32_t type;
    uint32_t kibibytes;
};

/* Followed by the chunk's name as Lua has it, then by the path of its file if that was found. */
struct source_message {
    uint32_t type;
    uint32_t name_length;
    uint32_t name_is_cut;
    struct file_version version;
    uint64_t key; /* the same in every state and process; 0 for none */
};

/* Followed by the name, which may be empty. */
struct function_message {
    uint32_t type;
    uint32_t id, source;
    uint32_t line, last_line;
    uint32_t parameters, children;
    uint16_t name_origin, version;
    uint64_t key; /* as in a source message */
};

/* Followed by the next few instructions of the latest function, or by all its call sites. */
struct code_message {
    uint32_t type;
};

enum heap_step {
    HEAP_CENSUS_BEGIN, /* of a walk without references */
    HEAP_WALK_BEGIN,   /* of one with references */
    HEAP_WALK_CHUNK,   /* followed by a chunk of vm/heap_walk.h; the last chunk ends the walk */
    HEAP_WALK_REFUSED, /* this and the next end a walk that has failed */
    HEAP_WALK_NO_MEMORY,
    HEAP_COLLECTED, /* a full collection that was asked for has finished */
    HEAP_RUN_ENDED, /* the walk before was at what may be the end of the run */
    HEAP_RUN_RESUMED,
};

/* The state is the one whose turn it is, or an idle one whose last turn was in this ring. */
struct heap_message {
    uint32_t type;
    uint32_t state;
    uint16_t step;    /* enum heap_step */
    uint16_t percent; /* of the heap's bytes that have been walked */
};

enum hook_cost {
    COST_LUA_CALL, /* a call and its return */
    COST_C_CALL,
    COST_SWITCH, /* a resume and its yield, beyond their two calls */
    COST_STAMP,
    COST_STEP,
    COST_INSTRUCTION,  /* of those that make up a step */
    COST_SEARCH,       /* of one entry, in finding a line */
    COST_SIMPLE,       /* a simple instruction, without the hook */
    COST_PLAIN_CALL,   /* a Lua call and its return, without the hook */
    COST_PLAIN_SWITCH, /* the part of a resume and its yield that falls in Lua code, likewise */
    COST_TRAP, /* of an instruction in a finalizer, which Lua traces but reports to no hook */
    COST_BLOCK,
    COST_COUNT,
};

/* A cost may be a fraction of a clock unit, so costs are sent multiplied by this. */
enum {
    COST_SCALE = 256
};

/* What the hook now adds to the script's time, in units of the clock times COST_SCALE. */
struct costs_message {
    uint32_t type;
    uint32_t costs[COST_COUNT];
};

#endif
