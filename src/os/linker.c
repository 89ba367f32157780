/* The structures are those of 64-bit ELF; see elf(5). */
#include "os/linker.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

bool linker_program_path(char path[PATH_MAX])
{
    const ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - 1);
    path[length > 0 ? length : 0] = '\0';
    return length > 0;
}

bool linker_is_static(const char *path)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    Elf64_Ehdr file;
    bool is_static = read(fd, &file, sizeof file) == sizeof file &&
                     memcmp(file.e_ident, ELFMAG, SELFMAG) == 0 &&
                     file.e_ident[EI_CLASS] == ELFCLASS64;
    for (size_t i = 0; is_static && i < file.e_phnum; i++) {
        Elf64_Phdr segment;
        is_static = pread(fd, &segment, sizeof segment,
                          (off_t)(file.e_phoff + i * sizeof segment)) == sizeof segment &&
                    segment.p_type != PT_INTERP;
    }
    close(fd);
    return is_static;
}

static int count_loads(struct dl_phdr_info *object, size_t size, void *count)
{
    (void)size;
    *(uint64_t *)count = object->dlpi_adds + 1;
    return 1;
}

bool linker_has_new_libraries(void)
{
    static uint64_t count;
    const uint64_t before = count;
    dl_iterate_phdr(count_loads, &count);
    return count != before;
}

static int count_unloads(struct dl_phdr_info *object, size_t size, void *count)
{
    (void)size;
    *(uint64_t *)count = object->dlpi_subs;
    return 1;
}

uint64_t linker_count_unloads(void)
{
    uint64_t count = 0;
    dl_iterate_phdr(count_unloads, &count);
    return count;
}

/* The value of an entry in the dynamic section; 0 without one. */
static uintptr_t dynamic_value(const struct dl_phdr_info *object, Elf64_Sxword tag)
{
    const Elf64_Dyn *entry = NULL;
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
            entry = (const Elf64_Dyn *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
    for (; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* glibc turns these offsets into addresses where it can, and musl never does. */
static void *dynamic_table(const struct dl_phdr_info *object, Elf64_Sxword tag)
{
    const uintptr_t value = dynamic_value(object, tag);
    return (void *)(value && value < object->dlpi_addr ? object->dlpi_addr + value : value);
}

/* Writes one word of an object, even in a read-only page. */
static bool store(const struct dl_phdr_info *object, uintptr_t *word, uintptr_t value)
{
    const uintptr_t page_size = (uintptr_t)getpagesize(), at = (uintptr_t)word - object->dlpi_addr;
    Elf64_Word flags = 0, withheld = 0;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        const uintptr_t end = segment->p_vaddr + segment->p_memsz;
        if (segment->p_type == PT_LOAD && at >= segment->p_vaddr && at < end)
            flags = segment->p_flags;
        if (segment->p_type == PT_GNU_RELRO && at >= (segment->p_vaddr & -page_size) &&
            at < (end & -page_size))
            withheld = PF_W;
    }
    const bool is_writable = flags & ~withheld & PF_W;
    const int access = PROT_READ | (flags & PF_X ? PROT_EXEC : 0);
    void *page = (void *)((uintptr_t)word & -page_size);
    if (!is_writable && mprotect(page, page_size, access | PROT_WRITE) != 0)
        return false;
    *word = value;
    return is_writable || mprotect(page, page_size, access) == 0;
}

/* The object's exported definition of a symbol, or NULL. */
static Elf64_Sym *find_definition(const struct dl_phdr_info *object, const char *name)
{
    const uint32_t *gnu = dynamic_table(object, DT_GNU_HASH);
    const uint32_t *system_v = dynamic_table(object, DT_HASH);
    uint32_t first = 0, end = !gnu && system_v ? system_v[1] : 0;
    if (gnu && gnu[0]) {
        uint32_t hash = 5381;
        for (const char *letter = name; *letter; letter++)
            hash = hash * 33 + (unsigned char)*letter;
        /* Four numbers and a Bloom filter precede the buckets. A set low bit ends a chain. */
        const uint32_t *buckets = gnu + 4 + (size_t)2 * gnu[2], *chains = buckets + gnu[0];
        end = first = buckets[hash % gnu[0]];
        while (first && !(chains[end++ - gnu[1]] & 1))
            continue;
    }
    Elf64_Sym *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    for (uint32_t i = first; i < end; i++)
        if (symbols[i].st_shndx != SHN_UNDEF && strcmp(names + symbols[i].st_name, name) == 0)
            return &symbols[i];
    return NULL;
}

/* Either `provider` and `importer` are set, or `from` and `to`. */
struct rebinding {
    const char *prefix;
    void *provider;
    const struct link_map *importer;
    uintptr_t from[LINKER_MOST_REPLACEMENTS], to[LINKER_MOST_REPLACEMENTS];
    size_t count;
};

/* Changes the words in which an object keeps the addresses of symbols. Nonzero on failure. */
static int rebind(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    static const Elf64_Sxword tables[][2] = { { DT_RELA, DT_RELASZ }, { DT_JMPREL, DT_PLTRELSZ } };
    const struct rebinding *rebinding = context;
    if (rebinding->importer && rebinding->importer->l_addr != object->dlpi_addr)
        return 0;
    const Elf64_Sym *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    for (size_t table = 0; table < 2; table++) {
        const Elf64_Rela *entry = dynamic_table(object, tables[table][0]);
        for (size_t left = dynamic_value(object, tables[table][1]) / sizeof *entry; left--;
             entry++) {
            const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(entry->r_info)];
            const char *name = names + symbol->st_name;
            if (*name != *rebinding->prefix ||
                strncmp(name, rebinding->prefix, strlen(rebinding->prefix)) != 0)
                continue;
            uintptr_t *word = (uintptr_t *)(object->dlpi_addr + entry->r_offset);
            for (size_t i = 0; i < rebinding->count; i++)
                if (*word == rebinding->from[i])
                    store(object, word, rebinding->to[i]);
            if (!rebinding->provider || symbol->st_shndx != SHN_UNDEF)
                continue;
            const uintptr_t provided = (uintptr_t)dlsym(rebinding->provider, name);
            if ((!provided && ELF64_ST_BIND(symbol->st_info) != STB_WEAK) ||
                (*word != provided && !store(object, word, provided)))
                return 1;
        }
    }
    return 0;
}

/*
 * Changing the symbol redirects callers that are bound later. The others are left to rebind, for
 * which the change is noted.
 */
static void redirect(const struct dl_phdr_info *object, Elf64_Sym *symbol, uintptr_t to,
                     struct rebinding *rebinding)
{
    const uintptr_t from = object->dlpi_addr + symbol->st_value;
    if (to == from || !store(object, (uintptr_t *)&symbol->st_value, to - object->dlpi_addr))
        return;
    rebinding->from[rebinding->count] = from;
    rebinding->to[rebinding->count++] = to;
}

struct replacing {
    uintptr_t address;
    const struct linker_replacement *replacements;
    size_t count;
    struct rebinding rebinding;
};

static int replace_definitions(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct replacing *replacing = context;
    bool holds_address = false;
    for (const Elf64_Phdr *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++)
        holds_address |=
            segment->p_type == PT_LOAD &&
            replacing->address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz;
    for (size_t i = 0; holds_address && i < replacing->count; i++) {
        Elf64_Sym *symbol = find_definition(object, replacing->replacements[i].name);
        if (symbol)
            redirect(object, symbol, (uintptr_t)replacing->replacements[i].function,
                     &replacing->rebinding);
    }
    return holds_address;
}

void linker_replace(uintptr_t address, const struct linker_replacement *replacements, size_t count)
{
    const char first_letter[] = { *replacements->name, '\0' };
    struct replacing replacing = { address, replacements, count, { .prefix = first_letter } };
    dl_iterate_phdr(replace_definitions, &replacing);
    if (replacing.rebinding.count > 0)
        dl_iterate_phdr(rebind, &replacing.rebinding);
}

struct wrapping {
    const char *name;
    linker_wrapper *wrap;
    void *context;
    bool skips_next; /* the first object is the program */
};

static int wrap_definition(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct wrapping *wrapping = context;
    Elf64_Sym *symbol = wrapping->skips_next ? NULL : find_definition(object, wrapping->name);
    wrapping->skips_next = false;
    if (!symbol || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)
        return 0;
    struct rebinding rebinding = { .prefix = wrapping->name };
    void *function = (void *)(object->dlpi_addr + symbol->st_value);
    redirect(object, symbol, (uintptr_t)wrapping->wrap(wrapping->context, function), &rebinding);
    if (rebinding.count > 0)
        dl_iterate_phdr(rebind, &rebinding);
    return 0;
}

void linker_wrap(const char *name, bool in_program, linker_wrapper *wrap, void *context)
{
    dl_iterate_phdr(wrap_definition, &(struct wrapping){ name, wrap, context, !in_program });
}

/* The dynamic linker knows a library by its inode and by its name, so a copy needs its own of both.
 */
static void *open_copy(const char *path)
{
    static const size_t whole_file = INT32_MAX;
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const int copy = memfd_create(basename(path), MFD_CLOEXEC);
    struct stat status;
    void *library = NULL;
    if (file >= 0 && copy >= 0 && sendfile(copy, file, NULL, whole_file) > 0 &&
        fstat(copy, &status) == 0) {
        /* Its inode's number is spelled into the name, in parts that lead nowhere else. */
        char name[PATH_MAX], *end = stpcpy(name, "/proc/self/fd/");
        for (ino_t bits = status.st_ino; bits; bits /= 2)
            end = stpcpy(end, bits % 2 ? ".//" : "./");
        sprintf(end, "%d", copy);
        library = dlopen(name, RTLD_LAZY);
    }
    close(file);
    close(copy);
    return library;
}

void *linker_open_bound(const char *path, bool as_copy, const char *prefix, void *provider)
{
    /* Lazily, since the symbols may be nowhere in the scope that the dynamic linker searches. */
    void *library = as_copy ? open_copy(path) : dlopen(path, RTLD_LAZY);
    struct rebinding rebinding = { .prefix = prefix, .provider = provider };
    return library && dlinfo(library, RTLD_DI_LINKMAP, (void *)&rebinding.importer) == 0 &&
                   dl_iterate_phdr(rebind, &rebinding) == 0
               ? library
               : NULL;
}

bool linker_program_defines(const char *name)
{
    const void *function = dlsym(RTLD_DEFAULT, name);
    Dl_info place, program;
    return function && dladdr(function, &place) &&
           dladdr((const void *)getauxval(AT_PHDR), &program) &&
           place.dli_fbase == program.dli_fbase;
}
