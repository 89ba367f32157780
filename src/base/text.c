#include "base/text.h"

#include <locale.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

static locale_t utf8_locale;

static void open_utf8_locale(void)
{
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/* Returns the calling thread's previous locale, to be put back with uselocale. */
static locale_t use_utf8_locale(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_utf8_locale);
    return uselocale(utf8_locale);
}

size_t text_decode(const char *bytes, size_t length, uint32_t *character)
{
    *character = (unsigned char)bytes[0];
    if (*character < 0x80)
        return 1;

    wchar_t wide = 0;
    mbstate_t state = { 0 };
    const locale_t previous = use_utf8_locale();
    const size_t taken = mbrtowc(&wide, bytes, length, &state);
    uselocale(previous);

    const bool decoded = taken >= 2 && taken <= 4 && wide <= 0x10FFFF;
    *character = decoded && wide != 0xFFFE && wide != 0xFFFF ? (uint32_t)wide : TEXT_REPLACEMENT;
    return decoded ? taken : 1;
}

int text_character_width(uint32_t character)
{
    if (character < 0x80)
        return 1;
    const locale_t previous = use_utf8_locale();
    const int width = wcwidth((wchar_t)character);
    uselocale(previous);
    return width < 0 ? 1 : width;
}

size_t text_width(const char *text)
{
    size_t width = 0;
    for (const char *end = text + strlen(text); text < end;) {
        uint32_t character;
        text += text_decode(text, (size_t)(end - text), &character);
        width += (size_t)text_character_width(character);
    }
    return width;
}

size_t text_fitting(const char *text, int width)
{
    size_t length = 0;
    for (const size_t all = strlen(text); length < all;) {
        uint32_t character;
        const size_t taken = text_decode(text + length, all - length, &character);
        width -= text_character_width(character);
        if (width < 0)
            break;
        length += taken;
    }
    return length;
}

/* Line separators and direction overrides, which would rearrange the text around a name. */
static bool changes_layout(uint32_t character)
{
    return (character >= 0x2028 && character <= 0x202E) ||
           (character >= 0x2066 && character <= 0x2069);
}

size_t text_clean(char *out, size_t size, const char *bytes, size_t length)
{
    static const char ellipsis[] = "...";
    size_t written = 0;
    size_t cut = 0; /* the last boundary between characters that leaves room for the ellipsis */

    for (const char *end = bytes + length; bytes < end;) {
        uint32_t character;
        const size_t taken = text_decode(bytes, (size_t)(end - bytes), &character);
        char escape[16];
        const char *piece = escape;
        size_t piece_length;
        if (character < 0x20 || (character >= 0x7F && character < 0xA0)) {
            piece_length = (size_t)snprintf(escape, sizeof escape, "\\x%02X", character);
        } else if (changes_layout(character)) {
            piece_length = (size_t)snprintf(escape, sizeof escape, "\\u{%X}", character);
        } else {
            piece = character == TEXT_REPLACEMENT ? "\xEF\xBF\xBD" : bytes;
            piece_length = character == TEXT_REPLACEMENT ? 3 : taken;
        }

        if (written + piece_length >= size) {
            memcpy(out + cut, ellipsis, sizeof ellipsis);
            return cut + strlen(ellipsis);
        }
        memcpy(out + written, piece, piece_length);
        written += piece_length;
        bytes += taken;
        if (written + sizeof ellipsis <= size)
            cut = written;
    }
    out[written] = '\0';
    return written;
}
