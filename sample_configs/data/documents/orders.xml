<?xml version="1.0" encoding="UTF-8"?>
<export>
  <created>2025-01-16</created>
  <orders>
    <order id="1001">
      <customer>Ada Okafor</customer>
      <total currency="EUR">1234.50</total>
      <tag>gift</tag>
      <tag>express</tag>
    </order>
    <order id="1002">
      <customer>Zoë Müller</customer>
      <total currency="CHF">0.10</total>
      <tag>sample</tag>
    </order>
  </orders>
</export>
