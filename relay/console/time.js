// Times are shown, and read, in the browser's time zone.

export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

/**
 * Swedish writes a time as 2026-03-01 14:00:00, which a filter reads back.
 * @type {(iso: string) => string}
 */
export const localTime = (iso) => new Date(iso).toLocaleString("sv-SE");

const AGE = /^(\d+ ?(ms|s|m|h|d|w|sec|min|hour|day|week|month|year)[a-z]* ?)+(ago)?$/i;
const ENDS_IN_OFFSET = /\d:\d\d(\.\d+)? ?(z|[+-][\d:]+)$/i;
/** Such as UTC or Asia/Tokyo. AM and PM are too short to match. */
const ENDS_IN_NAME = /[a-z_]{3,}(\/[\w+-]+)*$/i;
const HAS_HOUR = /\d:\d/;
const DAY = 86_400_000;

/** @type {(days: number) => string} */
const daysAgo = (days) => localTime(new Date(Date.now() - days * DAY).toISOString()).slice(0, 10);

/**
 * Adds the zone to a typed time, because the database would read it in its own zone. As the end of
 * a range, a day without an hour includes that whole day.
 * @type {(typed: string, isEnd: boolean) => string}
 */
export function withZone(typed, isEnd) {
  const text = typed
    .trim()
    .replace(/\s+/g, " ")
    .replace(/^today/i, daysAgo(0))
    .replace(/^yesterday/i, daysAgo(1))
    .replace(/ (\d\d?) ?([ap]m)$/i, " $1:00 $2");
  if ([AGE, ENDS_IN_OFFSET, ENDS_IN_NAME].some((form) => form.test(text))) return text;
  return `${text}${isEnd && !HAS_HOUR.test(text) ? " 24:00" : ""} ${ZONE}`;
}
