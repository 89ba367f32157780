#include "vm/elf_image.h"

#include <elf.h>
#include <stdio.h>
#include <sys/param.h>

enum {
    SMALLEST_PAGE = 4096,
    FARTHEST_HEADER = 4096, /* pages before the code */
    MOST_DYNAMIC_ENTRIES = 1024,
    LONGEST_SYMBOL = 255,
    MOST_SYMBOLS = 1 << 16,
};

/* The start of .eh_frame_hdr. The entries follow it, in order of address. */
struct unwind_header {
    uint8_t version, encodings[3];
    int32_t frames;
    uint32_t count;
};

/* Both are offsets from the header. */
struct unwind_entry {
    int32_t function, frame;
};

static bool read_header(struct memory_cache *memory, uintptr_t address, Elf64_Ehdr *header)
{
    return vm_get(memory, address, header) && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0;
}

uintptr_t elf_image_find_header(struct memory_cache *memory, uintptr_t mapping)
{
    Elf64_Ehdr header;
    for (uintptr_t page = 0; page < MIN(FARTHEST_HEADER, mapping / SMALLEST_PAGE); page++)
        if (read_header(memory, mapping - page * SMALLEST_PAGE, &header))
            return mapping - page * SMALLEST_PAGE;
    return 0;
}

/* 0 unless the table has the layout above, which is the one that linkers write. */
static uint32_t count_functions(const struct elf_image *image)
{
    static const uint8_t encodings[] = { 0x1B, 0x03, 0x3B };
    struct unwind_header header;
    const bool is_known =
        image->unwind_table && vm_get(image->memory, image->unwind_table, &header) &&
        header.version == 1 && memcmp(header.encodings, encodings, sizeof encodings) == 0;
    return is_known ? header.count : 0;
}

bool elf_image_open(struct elf_image *image, struct memory_cache *memory, uintptr_t header,
                    uintptr_t function)
{
    Elf64_Ehdr file;
    if (!header || !read_header(memory, header, &file))
        return false;
    *image = (struct elf_image){ .memory = memory, .machine = file.e_machine };
    Elf64_Phdr segment;
    for (size_t i = 0; i < file.e_phnum && vm_item(memory, header + file.e_phoff, i, &segment);
         i++) {
        if (segment.p_type == PT_LOAD && segment.p_offset == 0)
            image->bias = header - segment.p_vaddr;
        const uintptr_t start = image->bias + segment.p_vaddr;
        const struct range range = { start, start + segment.p_filesz };
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_R && range_holds(range, function))
            image->code = range;
        else if (segment.p_type == PT_DYNAMIC)
            image->dynamic = start;
        else if (segment.p_type == PT_GNU_EH_FRAME)
            image->unwind_table = start;
    }
    image->function_count = count_functions(image);
    return range_holds(image->code, function);
}

static uintptr_t function_start(const struct elf_image *image, uint32_t index)
{
    struct unwind_entry entry;
    return index < image->function_count &&
                   vm_item(image->memory, image->unwind_table + sizeof(struct unwind_header), index,
                           &entry)
               ? image->unwind_table + (uintptr_t)(intptr_t)entry.function
               : image->code.high;
}

struct range elf_image_function_at(const struct elf_image *image, uintptr_t address)
{
    uint32_t next = 0;
    for (uint32_t last = image->function_count; next < last;) {
        const uint32_t middle = next + (last - next) / 2;
        if (function_start(image, middle) <= address)
            next = middle + 1;
        else
            last = middle;
    }
    if (next == 0 || !range_holds(image->code, address))
        return (struct range){ 0 };
    return (struct range){ MAX(function_start(image, next - 1), image->code.low),
                           MIN(function_start(image, next), image->code.high) };
}

/* The address in an entry of the dynamic section, or 0. Only some loaders have relocated it. */
static uintptr_t dynamic_address(const struct elf_image *image, Elf64_Sxword tag)
{
    Elf64_Dyn entry;
    for (size_t i = 0; image->dynamic && i < MOST_DYNAMIC_ENTRIES &&
                       vm_item(image->memory, image->dynamic, i, &entry) && entry.d_tag != DT_NULL;
         i++)
        if (entry.d_tag == tag)
            return entry.d_un.d_ptr + (entry.d_un.d_ptr < image->bias ? image->bias : 0);
    return 0;
}

/* Only the hash table tells. In GNU's, the last symbol ends the chain that starts last. */
static uint32_t count_symbols(const struct elf_image *image)
{
    const uintptr_t table = dynamic_address(image, DT_GNU_HASH);
    struct {
        uint32_t bucket_count, first_symbol, filter_words, shift;
    } header;
    uint32_t last = 0, word;
    if (!table) {
        const uintptr_t plain = dynamic_address(image, DT_HASH);
        return plain && vm_item(image->memory, plain, 1, &word) ? word : 0;
    }
    if (!vm_get(image->memory, table, &header) || header.bucket_count > MOST_SYMBOLS)
        return 0;
    const uintptr_t buckets = table + sizeof header + header.filter_words * sizeof(uint64_t);
    const uintptr_t chains = buckets + header.bucket_count * sizeof word;
    for (uint32_t i = 0; i < header.bucket_count && vm_item(image->memory, buckets, i, &word); i++)
        last = MAX(last, word);
    if (last == 0 || last < header.first_symbol)
        return 0;
    while (last < MOST_SYMBOLS &&
           vm_item(image->memory, chains, last - header.first_symbol, &word) && !(word & 1))
        last++;
    return last + 1;
}

void elf_image_symbol(const struct elf_image *image, uintptr_t function, char *name, size_t size)
{
    const uintptr_t symbols = dynamic_address(image, DT_SYMTAB);
    const uintptr_t strings = dynamic_address(image, DT_STRTAB);
    const uint32_t count = symbols && strings ? count_symbols(image) : 0;
    Elf64_Sym symbol;
    *name = '\0';
    vm_prefetch(image->memory, symbols, count * sizeof symbol);
    for (uint32_t i = 0;
         i < MIN(count, MOST_SYMBOLS) && vm_item(image->memory, symbols, i, &symbol); i++) {
        if (symbol.st_shndx == SHN_UNDEF || image->bias + symbol.st_value != function)
            continue;
        char found[LONGEST_SYMBOL + 1] = "";
        for (size_t length = 0;
             length < LONGEST_SYMBOL &&
             vm_item(image->memory, strings + symbol.st_name, length, &found[length]) &&
             found[length];)
            length++;
        if (!*name || strlen(found) < strlen(name))
            snprintf(name, size, "%s", found);
    }
}
