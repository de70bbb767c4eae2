import type { LinkView } from '../views.ts';
import { post } from './api.ts';
import { Fields, typedFields } from './fields.tsx';
import { useAction } from './hooks.ts';
import { Problem } from './parts.tsx';

interface Props {
  question: LinkView & { step?: string };
  /** Where the answer goes. */
  path: string;
  /** The server does not know who holds a link. */
  asksName?: boolean;
  onAnswered(): void;
}

export function QuestionForm({ question, path, asksName, onAnswered }: Props) {
  const { step, prompt, choices, schema, approval } = question;
  const { isBusy, fault, act } = useAction();

  const answer = (form: HTMLFormElement, choice?: string) => {
    const typed = new FormData(form);
    const [by, comment] = ['by', 'comment'].map((name) => String(typed.get(name) ?? '').trim() || undefined);
    const given = choice ?? typedFields(typed, schema?.fields ?? {});
    void act(() => post(path, { step, answer: given, by, comment }).then(onAnswered));
  };

  // A choice is no submit button, so that Enter in a field cannot give the first one.
  return (
    <form
      class="card question"
      aria-label="Question"
      onSubmit={(event) => {
        event.preventDefault();
        if (!choices) answer(event.currentTarget);
      }}
    >
      <p class="kicker">{approval ? 'Approval needed' : 'Answer needed'}</p>
      <p class="prompt text">{prompt}</p>
      {schema && <Fields fields={schema.fields} />}
      {asksName && (
        <label class="field">
          <span>
            Your name <small>optional</small>
          </span>
          <input name="by" autocomplete="name" maxLength={200} />
        </label>
      )}
      <label class="field">
        <span>
          Comment <small>optional</small>
        </span>
        <textarea name="comment" rows={1} maxLength={4000} />
      </label>
      {fault && <Problem fault={fault} />}
      <div class="buttons">
        {choices?.map((choice) => (
          <button
            key={choice}
            type="button"
            class={approval ? (choice === 'yes' ? 'primary' : 'danger') : ''}
            disabled={isBusy}
            onClick={({ currentTarget }) => answer(currentTarget.form as HTMLFormElement, choice)}
          >
            {choice}
          </button>
        )) ?? (
          <button type="submit" class="primary" disabled={isBusy}>
            Send answer
          </button>
        )}
      </div>
    </form>
  );
}
