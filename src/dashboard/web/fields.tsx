/** A form made from `inputs` or from a schema. It gives text, which the server reads as it does a command line's. */
import { useId } from 'preact/hooks';
import type { Json } from '../../common/json.ts';
import type { InputField } from '../../dsl/plan.ts';

type Declared = Record<string, InputField>;

const PREFIX = 'field.';
const EXAMPLES: Partial<Record<InputField['type'], string>> = { list: '[a, b]', object: '{key: value}' };

const asText = (value: Json | undefined) => (typeof value === 'string' ? value : (JSON.stringify(value) ?? ''));

export function Fields({ fields }: { fields: Declared }) {
  return (
    <>
      {Object.entries(fields).map(([name, field]) => (
        <Field key={name} name={name} field={field} />
      ))}
    </>
  );
}

function Field({ name, field }: { name: string; field: InputField }) {
  const id = useId();
  const { type, description, min, max } = field;
  const [initial, required] = [asText(field.default), field.required !== false && field.default === undefined];
  const common = { id, name: PREFIX + name, required };
  const values = field.type === 'enum' ? field.values : type === 'bool' ? [true, false] : undefined;

  const control = () => {
    if (values)
      return (
        <select {...common}>
          {field.default === undefined && <option value="">Choose…</option>}
          {values.map(asText).map((text) => (
            <option key={text} value={text} selected={text === initial}>
              {text}
            </option>
          ))}
        </select>
      );
    if (type === 'number' || type === 'integer')
      return (
        <input
          {...common}
          type="number"
          step={type === 'number' ? 'any' : 1}
          min={min}
          max={max}
          defaultValue={initial}
        />
      );
    return <textarea {...common} rows={1} placeholder={EXAMPLES[type]} defaultValue={initial} />;
  };

  return (
    <div class="field">
      <label for={id}>
        {name} <small>{field.required === false ? `${type}, optional` : type}</small>
      </label>
      {control()}
      {description && <small>{description}</small>}
    </div>
  );
}

/** A field that was left empty is absent. But an empty text stays one, or its default would take its place. */
export function typedFields(form: FormData, fields: Declared): Record<string, string> {
  const typed = Object.entries(fields).flatMap(([name, field]) => {
    const text = String(form.get(PREFIX + name) ?? '');
    return text !== '' || (field.type === 'string' && field.default !== undefined) ? [[name, text]] : [];
  });
  return Object.fromEntries(typed);
}
