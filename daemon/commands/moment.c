#include "commands/moment.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"

static int parse_relative(const char *text, usec_t now, usec_t *ret) {
    AUTO(free) char *span = NULL;
    bool back = *text == '-' || endswith(text, " ago");
    if (*text == '-' || *text == '+' || *text == '@')
        span = xstrdup(text + 1);
    else if (back || endswith(text, " left"))
        span = xstrndup(text, strrchr(text, ' ') - text);
    else
        return -ENOENT;

    usec_t span_us;
    if (parse_duration(span, &span_us) < 0)
        return -EINVAL;
    if (*text == '@')
        *ret = span_us;
    else
        *ret = back ? usec_between(span_us, now) : now + span_us;
    return 0;
}

static const char *parse_date(const char *text, struct tm *fields) {
    static const char *const days[] = {"yesterday", "today", "tomorrow"};
    for (int i = 0; i < (int)ELEMENTS(days); i++)
        if (strncasecmp(text, days[i], strlen(days[i])) == 0) {
            fields->tm_mday += i - 1;
            return text + strlen(days[i]);
        }

    const char *format = "%Y-%m-%d";
    if (isalpha((unsigned char)*text))
        format = "%b %d";
    else if (strspn(text, "0123456789") == 2)
        format = "%y-%m-%d";
    struct tm date = *fields;
    const char *rest = strptime(text, format, &date);
    if (!rest)
        return text;
    /* strptime() accepts a day that the month does not have. timegm() moves such a day into the next month. */
    struct tm normal = date;
    timegm(&normal);
    if (normal.tm_mday != date.tm_mday)
        return text;
    *fields = date;
    return rest;
}

static const char *parse_time_of_day(const char *text, struct tm *fields, usec_t *ret_fraction_us) {
    struct tm time = *fields;
    const char *rest = strptime(text, "%H:%M", &time);
    if (!rest)
        return text;
    if (*rest == ':' && !(rest = strptime(rest, ":%S", &time)))
        return text;
    if (*rest == '.') {
        AUTO(free) char *fraction = xstrndup(rest, 1 + strspn(rest + 1, "0123456789"));
        rest += parse_duration(fraction, ret_fraction_us) >= 0 ? strlen(fraction) : 0;
    }
    *fields = time;
    return rest;
}

/* In the zone that TZ names, unless the text ends in an offset. */
static int parse_absolute(const char *text, usec_t now, usec_t *ret) {
    struct tm fields, weekday = {.tm_wday = -1}, offset = {0};
    tzset();
    localtime_r(&(time_t){(time_t)(now / SEC)}, &fields);
    fields.tm_hour = fields.tm_min = fields.tm_sec = 0;
    fields.tm_isdst = -1;

    const char *start = strptime(text, "%a ", &weekday);
    start = start ? start : text;
    const char *rest = parse_date(start, &fields);
    const char *time = rest > start && (*rest == 'T' || *rest == ' ') ? rest + 1 : rest;
    usec_t fraction_us = 0;
    const char *after_time = parse_time_of_day(time, &fields, &fraction_us);
    rest = after_time > time ? after_time : rest;

    const char *end = *rest ? strptime(rest, " %z", &offset) : rest;
    if (rest == start || !end || *end)
        return -EINVAL;
    time_t seconds = *rest ? timegm(&fields) - offset.tm_gmtoff : mktime(&fields);
    if (start > text && weekday.tm_wday != fields.tm_wday)
        return -EINVAL;
    *ret = seconds < 0 ? 0 : (usec_t)seconds * SEC + fraction_us;
    return 0;
}

static int parse_in_zone(const char *text, const char *zone, usec_t now, usec_t *ret) {
    AUTO(free) char *before = xstrdup(getenv("TZ"));
    setenv("TZ", zone, 1);
    int r = parse_absolute(text, now, ret);
    if (before)
        setenv("TZ", before, 1);
    else
        unsetenv("TZ");
    tzset();
    return r;
}

int parse_moment(const char *text, usec_t now, usec_t *ret) {
    text += strspn(text, " ");
    if (streq(text, "now") || streq(text, "epoch")) {
        *ret = streq(text, "now") ? now : 0;
        return 0;
    }
    int r = parse_relative(text, now, ret);
    if (r != -ENOENT)
        return r;

    const char *space = strrchr(text, ' ');
    if (!space || !isalpha((unsigned char)space[1]) || streq(space + 1, "Z"))
        return parse_absolute(text, now, ret);

    const char *zone = space + 1;
    AUTO(free) char *local = xstrndup(text, space - text);
    AUTO(free) char *zone_file = xasprintf("/usr/share/zoneinfo/%s", zone);
    tzset();
    if (streq(zone, tzname[0]) || streq(zone, tzname[1]))
        return parse_absolute(local, now, ret);
    if (strcasecmp(zone, "UTC") == 0)
        return parse_in_zone(local, "UTC0", now, ret);
    return access(zone_file, R_OK) == 0 ? parse_in_zone(local, zone, now, ret) : -EINVAL;
}
