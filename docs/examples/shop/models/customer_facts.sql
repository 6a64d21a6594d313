SELECT customer_id, name, town, count(order_id) AS orders, {{ round('coalesce(sum(paid), 0)', 2) }} AS spent
FROM {{ ref('stg_customers') }} LEFT JOIN {{ ref('order_facts') }} USING (customer_id)
GROUP BY customer_id, name, town
