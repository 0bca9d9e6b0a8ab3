/**
 * In a patched document, this field has a mark for each field that a rule has written: the version of
 * that write, with a minus if it cleared the field, or `=` for a field that all of its rows share.
 */
export const MARKS_FIELD = "_rowbridge";

export type Marks = Readonly<Record<string, string>>;

/**
 * An update can't have an external version, so the script keeps to one for each field, and words its
 * refusal as the server words a conflict. Its parameters:
 *
 * - `owned`: the fields to mark with `version`.
 * - `set`: the values to write. Without it, the owned fields are cleared.
 * - `deletes`: the document goes, as it also does when nothing is left in it but cleared and shared fields.
 * - `expected`: for a sweep, the marks that it saw. A field whose mark has changed since is left alone.
 */
const SOURCE = `
  Map doc = ctx._source;
  Map marks = doc.getOrDefault('${MARKS_FIELD}', new HashMap());
  List owned = new ArrayList();
  for (String name : params.owned) {
    String mark = marks.getOrDefault(name, '=');
    if (params.expected != null) {
      if (mark == params.expected[name]) owned.add(name);
      continue;
    }
    String found = mark == '=' ? '0' : mark.replace('-', '');
    if (Long.parseLong(found) > params.version)
      throw new IllegalArgumentException('version conflict, current version [' + found + ']');
    owned.add(name);
  }
  if (params.set != null) {
    doc.putAll(params.set);
    for (String name : params.set.keySet()) marks.putIfAbsent(name, '=');
  }
  for (String name : owned) {
    if (params.set == null) doc[name] = null;
    marks[name] = (params.set == null ? '-' : '') + params.version;
  }
  boolean isLeft = params.set != null;
  for (String name : doc.keySet()) {
    String mark = marks.getOrDefault(name, '');
    if (name != '${MARKS_FIELD}' && mark != '=' && !mark.startsWith('-')) isLeft = true;
  }
  doc['${MARKS_FIELD}'] = marks;
  if (params.set == null && owned.isEmpty()) ctx.op = 'none';
  else if (!isLeft || (params.deletes == true && owned.size() == params.owned.size())) ctx.op = 'delete';`;

/** The start of an update's body, up to the inside of its parameters. It is sent with every item, so it is kept short. */
export const SCRIPT_OPENING = `"script":{"source":${JSON.stringify(SOURCE.replace(/\s+/g, " ").trim())},"params":{`;

/** The versions of the fields that hold a row's value. */
export function liveMarks(marks: Marks): [name: string, version: string][] {
  return Object.entries(marks).filter(([, mark]) => /^\d+$/.test(mark));
}
