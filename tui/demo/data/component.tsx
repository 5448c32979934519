import { type FormEvent, useEffect, useRef, useState } from "react";
import { api, ApiError } from "../../lib/api";
import { formatMoney } from "../../lib/money";
import { Button, Field, Notice } from "../ui";
import { useCheckout } from "./useCheckout";
import styles from "./@Name.module.css";

export interface @{Name}Values {
@types
}

export function @Name({ onDone }: { onDone: (values: @{Name}Values) => void }) {
  const { cart, draft, saveDraft } = useCheckout();
  const [values, setValues] = useState<Partial<@{Name}Values>>(draft.@key ?? {});
  const [errors, setErrors] = useState<Record<string, string>>({});
  const [pending, setPending] = useState(false);
  const heading = useRef<HTMLHeadingElement>(null);

  useEffect(() => {
    saveDraft({ @key: values });
  }, [values]);

  async function submit(event: FormEvent) {
    event.preventDefault();
    setPending(true);
    try {
      onDone(await api.put(`/carts/${cart.id}/@route`, values));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      setErrors(error.fields);
    }
    setPending(false);
  }

  return (
    <form className={styles.panel} onSubmit={submit} noValidate>
      <h2 ref={heading} tabIndex={-1}>@title</h2>
      {errors.form && <Notice tone="danger">{errors.form}</Notice>}
@inputs
      <footer className={styles.actions}>
        <span className={styles.total}>{(cart.total.minorUnits / 100).toFixed(2)}</span>
        <Button type="submit">Continue</Button>
      </footer>
    </form>
  );
}
